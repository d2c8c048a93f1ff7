# tercet-probe is built as an app is.
TOOLS += probe
FOLDER_probe := run/probe
