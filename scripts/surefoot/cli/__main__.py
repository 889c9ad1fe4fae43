"""`surefoot`: the commands around the workflow."""

from cyclopts import App

from surefoot import __version__
from surefoot.cli.doctor import doctor
from surefoot.cli.motion import caption, generate
from surefoot.cli.pages import compare, report
from surefoot.cli.verify import verify
from surefoot.errors import explained

app = App(name="surefoot", help="The commands around the workflow.", version=__version__)
app.command(generate)
app.command(caption)
app.command(report)
app.command(compare)
app.command(doctor)
app.command(verify)

if __name__ == "__main__":
    with explained():
        app()
