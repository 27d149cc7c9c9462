"""Image files, folder layouts, the cache and augmentation."""
