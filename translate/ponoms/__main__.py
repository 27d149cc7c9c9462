from ponoms.cli.main import main

main()
