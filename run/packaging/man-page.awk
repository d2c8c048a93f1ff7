# A man page from what a program prints for --version and then for --help.

function roff(text) {
    gsub(/\\/, "\\\\e", text)
    gsub(/-/, "\\\\-", text)
    gsub(/\^/, "\\\\(ha", text)
    gsub(/`/, "\\\\(ga", text)
    return "\\&" text
}

NR == 1 { name = $1; print ".TH " toupper(name) " 1 \"\" \"Tercet " $2 "\"\n.nh\n.ad l"; next }
NR == 2 { usage = substr($0, length("usage: " name) + 2); next }
/^$/ { next }
/^Options, / {
    print ".SH NAME\n" name " \\- " roff(substr(summary, 1, match(summary, /\.(\n|$)/) - 1))
    print ".SH SYNOPSIS\n.B " name "\n" roff(usage) "\n.SH DESCRIPTION\n" roff(summary)
    print ".SH OPTIONS\n" roff($0)
    in_options = 1
    next
}
!in_options { summary = summary (summary == "" ? "" : summary ~ /\.$/ ? "\n" : " ") $0; next }
/^  --help/ { print ".TP\n\\fB" roff("--help") "\\fR, \\fB" roff("--version") "\\fR\nprint this, or the version"; next }
/^  --/ { print ".TP\n\\fB" roff($1) "\\fR" roff(substr($0, length($1) + 3)); next }
sub(/^Exit status: /, "") { print ".SH EXIT STATUS" }
{ sub(/^ +/, ""); print roff($0) }
END {
    print ".SH FILES\nThese lie below the folder that holds the program's \\fIbin\\fR."
    print ".TP\n.I share/tercet\nthe basis sets, and the cases; a name such as S stands for one"
    print ".TP\n.I share/doc/tercet\nthe manual"
}
