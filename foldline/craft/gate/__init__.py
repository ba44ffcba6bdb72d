"""Whether a restyled clip still shows what was simulated, whatever its colours. See docs/restyling.md."""

from foldline.craft.gate.check import REASONS, Consistency, check_clip
from foldline.craft.gate.settings import GateSettings

__all__ = ["REASONS", "Consistency", "GateSettings", "check_clip"]
