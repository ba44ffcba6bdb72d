"""Restyling with Wan VACE, a pretrained video model that follows edges, a reference frame and a prompt."""
