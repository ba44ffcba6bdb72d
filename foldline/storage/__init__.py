"""Files in folders, in buckets and on the Hub; atomic writes; and the folders that jobs write in."""
