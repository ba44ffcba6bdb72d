"""Ray: workers, retries and placement. It runs functions, and knows no stage."""
