"""A finding as the terminal shows it."""

from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from cgap.verdicts.findings import Finding

MapOption = Annotated[
    bool, typer.Option("--map", help="Draw which parts of the photo carry the fingerprint.")
]


def score_and_transform(finding: "Finding") -> str:
    parts = [f"PCE {finding.pce:,.1f}", f"turned {finding.rotation}°"]
    if finding.camera and (finding.scale, finding.offset_x, finding.offset_y) != (1, 0, 0):
        parts.append(f"scale {finding.scale:g}, offset ({finding.offset_x}, {finding.offset_y})")
    if finding.mirrored:
        parts.append("mirrored")
    if finding.angle:
        parts.append(f"tilted {finding.angle:g}°")
    return ", ".join(parts)


def drawn_map(finding: "Finding") -> str:
    """Each cell is two characters wide, which is about square."""
    if not finding.support_map:
        return "  no map: no part of it has a signal\n"
    rows = ("".join(2 * mark for mark in row) for row in finding.support_map.split("/"))
    legend = "# carries the fingerprint, . lacks it, ? cannot tell"
    return "".join(f"  {line}\n" for line in (*rows, legend))
