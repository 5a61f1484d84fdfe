# shellcheck shell=sh
# The one test of the repository `shop`: no bug, no conflict that was left in a file, and no slot that two cards hold.
[ -z "$(find . -maxdepth 1 -name 'bug-*')" ] &&
    ! grep -rq '^<<<<<<<' . --exclude-dir=.git &&
    [ -z "$(cat slot-* 2>/dev/null | sort | uniq -d)" ]
