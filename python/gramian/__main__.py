from gramian._cli import main

main()
