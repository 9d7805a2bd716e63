from landprior_ros.cli.main import main

main()
