"""`lookalike info`, `forget` and `rename`."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from lookalike.cli.messages import counted, say, show
from lookalike.cli.options import gallery_argument, open_gallery
from lookalike.errors import LookalikeError

if TYPE_CHECKING:
    from lookalike.gallery.edits import Forgetting


@click.command()
@gallery_argument
@click.option("--examples", is_flag=True, help="List every example, with its id.")
@click.option("--format", type=click.Choice(["table", "json"]), default="table", show_default=True)
def info(gallery: Path, examples: bool, format: str) -> None:
    """Describe a gallery, and point out its weak examples."""
    opened = open_gallery(gallery)
    described = opened.info()
    if format == "json":
        click.echo(json.dumps(described.to_dict()))
        return
    for line in described.lines():
        show(line)
    for each in opened.examples().records if examples else ():
        show(f"{each.id:>7}  {each.name}  {'; '.join(each.labels) or '(no label)'}")


@click.command()
@gallery_argument
@click.argument("sources", metavar="[SOURCE]...", nargs=-1)
@click.option("--label", metavar="NAME", help="Forget this label: of the photos given, or else altogether.")
@click.option("--id", "ids", type=int, multiple=True, help="An example's id, as `info` shows it. May be repeated.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
def forget(gallery: Path, sources: tuple[str, ...], label: str | None, ids: tuple[int, ...], yes: bool) -> None:
    """Remove examples or a label from a gallery. The photos themselves are not touched."""

    def confirm(plan: "Forgetting") -> bool:
        for each in plan.removed:
            say(f"remove {each.name} ({'; '.join(each.labels) or 'no label'})")
        for each in plan.unlabelled:
            say(f"take {plan.label} off {each.name}")
        if yes:
            return True
        print(f"Forget {counted(len(plan.removed + plan.unlabelled), 'example')}? [y/N] ", end="", file=sys.stderr)
        sys.stderr.flush()
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise LookalikeError("nothing was forgotten: answer y, or give --yes")
        return True

    done = open_gallery(gallery).forget(*sources, label=label, ids=ids or None, confirm=confirm)
    others = f", and took {done.label} off {len(done.unlabelled):,} more" if done.unlabelled else ""
    show(f"Removed {counted(len(done.removed), 'example')}{others}")


@click.command()
@gallery_argument
@click.argument("old")
@click.argument("new")
def rename(gallery: Path, old: str, new: str) -> None:
    """Rename a label, or merge it into another."""
    show(f"Renamed {old} to {new} on {counted(open_gallery(gallery).rename(old, new), 'example')}")
