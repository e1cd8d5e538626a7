from stsenet.cli import main

main()
