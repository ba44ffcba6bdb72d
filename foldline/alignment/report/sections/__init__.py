"""What a report works out beyond the tests, a file for each part of the page."""
