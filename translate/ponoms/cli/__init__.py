"""One file per command. Each imports torch only once it runs, so that help is quick."""
