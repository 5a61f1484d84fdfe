#!/bin/sh
# The `reference-transaction` hook of the shop's remote, which unlike `post-receive` also runs if the pusher is killed.
# It notes each ref that a push has moved, when that push connected, and when it was through. Both times are the starts
# of processes in ticks since boot, which no clock's jump touches.
[ "$1" = committed ] || exit 0
start_of() { cut -d' ' -f22 "/proc/$1/stat"; }

connected=$(start_of $PPID) arrived=$(start_of $$)
while read -r old new name; do
    echo "pushed $name $old $new $connected $arrived" >>"$OUT/evidence"
done
