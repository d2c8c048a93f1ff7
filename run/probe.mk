# tercet-probe is built as an app is.
TOOLS += probe
FOLDER_probe := run/probe
# The C tests of validate/studies link with it.
FOLDER_studies := run/probe
