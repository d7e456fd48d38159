"""Draw the shipped baselines' learning curves for the manual: python -m scripts.draw_board"""

from pathlib import Path

from gridcomm.benchmark.board import plots
from gridcomm.common import files
from gridcomm.evaluation.export import figures
from scripts.tables.field import baselines

PICTURE = Path(__file__).resolve().parents[1] / "docs/media/board.png"

if __name__ == "__main__":
    files.write_bytes(PICTURE, figures.render(plots.learning_curves(baselines()), "png"))
