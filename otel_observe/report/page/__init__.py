"""The parts of the HTML report: layout arithmetic, templates, style and script."""
