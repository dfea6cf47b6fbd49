from regx._cli import main

main()
