name: pono-ms
display_name: ponoms
contributions:
  commands:
    - id: pono-ms.widget
      title: Translate and train
      python_name: ponoms.viewer.widget:PonomsWidget
  widgets:
    - command: pono-ms.widget
      display_name: Translate and train
