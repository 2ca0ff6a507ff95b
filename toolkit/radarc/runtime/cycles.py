"""A Cortex-M4's cycles for a run of instructions, from the timings in Arm's reference manual.

It is an estimate: memory has no wait states, accesses are aligned, and a division takes its mean.
"""

from typing import Any

import capstone
from capstone import arm

TAKEN_BRANCH = 2  # to refill the pipeline: 1 to 3
_DIVISION = 7  # 2 to 12
_DISASSEMBLER = capstone.Cs(capstone.CS_ARCH_ARM, capstone.CS_MODE_THUMB | capstone.CS_MODE_MCLASS)
_DISASSEMBLER.detail = True


def _cycles(instruction: Any, before: Any) -> int:
    name, operands = instruction.insn_name(), instruction.operands
    if name in ("push", "pop", "vpush", "vpop"):
        return 1 + len(operands)
    if name.startswith(("ldm", "stm")):
        return len(operands)  # The address is one of them.
    if name in ("sdiv", "udiv"):
        return _DIVISION
    place = next((own.mem for own in operands if own.type == arm.ARM_OP_MEM), None)
    if place is None:
        return 1
    earlier = before.insn_name() if before else ""
    follows_load = earlier.startswith("ldr") and earlier != "ldrd"
    result = before.operands[0].reg if before and before.operands else None
    waits = result in (place.base, place.index) and result in before.regs_access()[1]
    # An address that was computed just before costs a cycle. A loaded one only stops the overlap.
    stall = int(waits and not follows_load)
    if name in ("ldrd", "strd"):
        return 3 + stall
    overlaps = (follows_load and not waits) or (name.startswith("str") and not place.index)
    return 2 - overlaps + stall


def block_cycles(code: bytes) -> int:
    """Without the cost of a branch that is taken at its end."""
    instructions = list(_DISASSEMBLER.disasm(code, 0))
    return sum(map(_cycles, instructions, [None, *instructions], strict=False))
