site_name: ponoms
use_directory_urls: false # so that site/index.html opens without a server
theme:
  name: readthedocs
  highlightjs: false # it would be fetched from elsewhere
validation:
  omitted_files: warn
  anchors: warn
nav:
  - index.md
  - install.md
  - Tutorials:
      - tutorials/measured-pairs.md
      - tutorials/photos.md
      - tutorials/notebook.md
  - How to:
      - how-to/denoise.md
      - how-to/prepare-data.md
      - how-to/train.md
      - how-to/resume.md
      - how-to/fine-tune.md
      - how-to/translate.md
      - how-to/volumes.md
      - how-to/large-images.md
      - how-to/styles.md
      - how-to/evaluate.md
      - how-to/uncertainty.md
      - how-to/compare.md
      - how-to/report.md
      - how-to/page.md
      - how-to/napari.md
      - how-to/export.md
      - how-to/student.md
      - how-to/many-machines.md
      - how-to/from-pix2pix.md
      - how-to/study.md
  - Reference:
      - reference/flags.md
      - reference/decisions.md
      - reference/formats.md
      - reference/methods.md
      - reference/scores.md
      - reference/python.md
      - reference/fast-step.md
      - reference/glossary.md
  - pono-ms.md
  - results.md
  - architecture.md
