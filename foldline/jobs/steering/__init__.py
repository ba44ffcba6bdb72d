"""`foldline steer`: pilot rollouts for `alignment.steering`, and the recipe that comes of them."""
