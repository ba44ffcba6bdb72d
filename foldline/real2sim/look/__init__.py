"""The parts of a twin's look that are fitted by setting its replays beside the video."""
