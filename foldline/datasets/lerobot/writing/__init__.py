"""The parts of `lerobot.writer`: what an export declares, and the files of each format version."""
