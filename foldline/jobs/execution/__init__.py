"""Running work on Ray: the cluster, its workers, and what travels between them."""
