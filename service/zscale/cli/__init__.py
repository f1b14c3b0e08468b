"""The command line. Commands import what they need when they run, so that help is instant."""

import sys
from typing import Annotated

import typer

import zscale
from zscale.cli import admin, arguments, datasets, monitoring, scaling, terminal
from zscale.errors import Error

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

app.command()(admin.serve)
arguments.add_command(app, "fit", scaling.fit, "FitOptions", "service.PublishOptions")
arguments.add_command(app, "transform", scaling.transform, "service.ServiceTransformOptions")
arguments.add_command(app, "inverse", scaling.inverse, "InverseOptions")
arguments.add_command(app, "drift", scaling.drift, "service.ServiceDriftOptions")
app.command("list")(datasets.list_datasets)
for command in (
    datasets.show,
    datasets.history,
    datasets.partitions,
    datasets.diff,
    datasets.alias,
):
    app.command()(command)
arguments.add_command(
    app, "export", datasets.export, "export.FormatOptions", "service.PartitionRangeOptions"
)
arguments.add_command(app, "import", datasets.import_scaler, "service.PushOptions")
app.command()(datasets.delete)
app.command()(monitoring.usage)
arguments.add_command(app, "monitor", monitoring.monitor, "service.MonitorOptions")
app.command()(monitoring.traffic)
arguments.add_command(app, "report", monitoring.report, "service.ReportOptions")
app.add_typer(admin.keys_app, name="keys")
app.command()(admin.backup)
app.command()(admin.restore)


@app.callback(invoke_without_command=True, no_args_is_help=True)
def overview(
    version: Annotated[bool, typer.Option("--version", help="Show zscale's version.")] = False,
) -> None:
    """Fit feature statistics once, and get the same standardized numbers everywhere."""
    if version:
        typer.echo(f"zscale {zscale.__version__}")
        raise typer.Exit


def main() -> None:
    """Run a command. A failure is printed as one line, without a traceback."""
    try:
        status = app(standalone_mode=False)
    except typer.TyperException as error:
        message, status = error.format_message(), error.exit_code
        if message.startswith("Usage:"):  # the help, for a group that was given no command
            typer.echo(message, err=True)
        else:
            terminal.print_message(f"zscale: {message} See --help.")
    except typer.Abort:
        status = 1
    except (Error, OSError) as error:
        terminal.print_message(f"zscale: {error}")
        status = 1
    sys.exit(status)
