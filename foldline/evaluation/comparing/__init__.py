"""`foldline evaluate`: policies trained on each kind of data, and tried in a simulated target world."""
