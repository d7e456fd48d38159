"""The table of docs/results/bits.md."""

from gridcomm.common import files
from scripts.measure_bits import PANELS, RESULTS, learned, successes
from scripts.tables._markdown import table
from scripts.tables.baselines import aid_columns


def frontier():
    scripts, rows, notes = files.read_json(RESULTS / "bits-scripts.json"), [], []
    for name, (*_, recipe) in PANELS.items():
        for bits, control, cell in learned(recipe):
            if name.startswith("Referential") and int(bits) % 2:
                continue  # the page's figure has every budget
            rows.append(
                [
                    name.split()[0] + ", without `message_entropy`" * control,
                    str(bits),
                    *(f"{100 * scripts[name][bits][key]:.1f}" for key in ("ceiling", "talker")),
                    ", ".join(f"{100 * share:.1f}" for share in successes(cell)),
                ]
            )
        if cells := [cell for _, control, cell in learned(recipe) if not control]:
            notes.append(
                "- `{}` trains for {:,} steps. General aids: {}. Task-specific aids: {}.".format(
                    recipe, cells[0]["recipe"]["steps"], *aid_columns(cells[0])
                )
            )
    header = ["task", "bits", "ceiling", "`talker`", "LDC, by seed"]
    return table(header, rows) + "\n\n" + "\n".join(notes)


TABLES = {"bits-frontier": frontier}
