from glandmap.cli import main

main()
