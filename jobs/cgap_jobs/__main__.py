from cgap_jobs.cli import main

main()
