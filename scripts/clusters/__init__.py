"""What check_cluster.py and bench_scaling.py are made of."""
