# Cuts the power at one stage of a job's life. Arguments: the binary and the stage.
#
# Root uses an ext4 image, and cuts by copying it as it is. An ordinary user cannot mount one, so
# there the cut zeroes each file whose start the file system says it has not yet written.
set -euo pipefail
binary=$1 stage=$2 top=$(dirname "$PINION_STATE_DIR") PATH=$PATH:/usr/sbin
disk=$top/disk PINION_STATE_DIR=$top/disk/state
pinion() { "$binary" "$@"; }
fail() { echo "$stage: $*" >&2; exit 1; }

cut_image() {
  rm -f "$disk/control" && seq 1000 >"$disk/control"
  # Commits the file system's journal, as happens every five seconds, and no file's data.
  touch "$disk/commit" && sync "$disk/commit"
  cp --sparse=always "$top/image" "$top/copy"
  cd "$top" && umount -l "$disk" && mv copy image && mount -o loop image "$disk"
  ! seq 1000 | cmp -s - "$disk/control" || fail "the control survived the cut"
}

cut_files() {
  local unwritten='^ *0: .*delalloc'
  while read -rd '' file; do
    if filefrag -v "$file" | grep "$unwritten" >/dev/null; then
      size=$(stat -c %s "$file") && : >"$file" && truncate -s "$size" "$file"
    fi
  done < <(find "$disk" -type f -size +0 -writable -print0 2>/dev/null)
  for marker in "$PINION_STATE_DIR"/jobs/*/*/unsynced; do
    if [ -L "$marker" ]; then
      ln -s another-boot "$marker.new" && touch -hr "$marker" "$marker.new" && mv -T "$marker"{.new,}
    fi
  done
}

cut_power() {
  if [ "$EUID" = 0 ]; then cut_image; else cut_files; fi
  cd "$disk/project"
}

tree() { find . -type f -exec sha256sum {} + | sort -k2; }

mkdir "$disk"
if [ "$EUID" = 0 ]; then
  truncate -s 24M "$top/image" && mkfs.ext4 -q "$top/image" && mount -o loop "$top/image" "$disk"
fi
mkdir -p "$disk/project/old" && cd "$disk/project"
seq 500 | tee edited gone old/a >/dev/null && echo KEY=decoy >old/.env
printf 'version = 1\n[files]\nwrite = ["."]\ndelete = true\n[shell]\nunlisted = "contain"\n' >pinion.toml
pinion pin --yes >/dev/null
sync -f "$disk"
work='echo more >>edited; seq 900 >made; rm gone; mv old new'
before=$(tree)
after=$(cp -a . "$top/bare" && cd "$top/bare" && bash -c "$work" && tree)
is() { [ "$(tree)" = "$1" ]; }

# Kills `pinion $1` at its first, second... call of each kind, and cuts the power each time.
cut_at_each_step() {
  local command=$1 back=$2 from=$3 to=$4 cuts=0
  for call in fsync fdatasync renameat2; do
    for ((step = 1; ; step++)); do
      ended=0
      strace -o /dev/null -e "inject=$call:signal=KILL:when=$step" "$binary" "$command" --job work \
        >/dev/null 2>&1 || ended=$?
      [ "$ended" = 0 ] || [ "$ended" = 137 ] || fail "$command exited $ended at $call $step"
      cut_power
      pinion jobs >/dev/null
      if is "$to"; then pinion "$back" --job work >/dev/null; else [ "$ended" != 0 ] || fail "it was lost"; fi
      is "$from" || fail "the project is neither old nor new after $call $step"
      [ "$ended" != 0 ] || break
      cuts=$((cuts + 1))
    done
  done
  [ "$cuts" -gt 20 ] || fail "only $cuts cuts"
}

case $stage in
running)
  pinion run --job work -- 'echo saved >earlier'
  mkfifo "$top/said"
  "$binary" run --job work -- "$work; echo; sleep 600" >"$top/said" 2>&1 &
  read -r <"$top/said"
  kill -KILL $(cat /proc/$!/task/*/children) $!
  cut_power
  held=$(pinion apply --job work 2>&1) && fail "damaged changes landed"
  [[ $held == *'made  held: may be damaged'* && $held == *'gone  held'* ]] || fail "$held"
  is "$before" || fail "the project changed"
  log=$(pinion log --job work --verify) || [[ $log == *'lost its end'* ]] || fail "$log"
  pinion apply --job work --accept earlier --skip . >/dev/null
  [ "$(cat earlier)" = saved ] || fail "an earlier change was lost"
  pinion undo >/dev/null
  is "$before" || fail "undo did not restore the project"
  ;;
stopped)
  pinion run --job work -- "$work"
  cut_power
  pinion log --job work --verify >/dev/null
  pinion apply --job work >/dev/null
  is "$after" || fail "other content landed"
  ;;
committed)
  git config --global user.name Test && git config --global user.email test@example.com
  git init -qb main && git add edited pinion.toml && git commit -qm old
  sync -f "$disk"
  # Only the job's end syncs the objects of this commit, which look old, as after `cp -a`.
  git add gone && git commit -qm recent
  find .git/objects -type f -exec touch -d '1 hour ago' {} +
  find .git -type f ! -path '.git/objects/*' -exec sync {} +
  pinion run --job work -- 'echo more >>edited; git commit -qam job'
  # An ordinary user's cut passes over what is read-only.
  find .git/objects "$PINION_STATE_DIR"/jobs/*/work/upper/.git/objects -type f -exec chmod u+w {} +
  cut_power
  git checkout -q --orphan other && git commit -qm other edited && git branch -qD main
  git rm -q --cached gone && git reflog expire --expire=now --all && git gc -q --prune=now
  seen=$(pinion run --job work -- 'git fsck >&2 && git log --format=%s && git show HEAD:gone HEAD:edited')
  [ "$seen" = "$(printf '%s\n' job recent old && seq 500 && seq 500 && echo more)" ] || fail "$seen"
  ;;
applying)
  pinion run --job work -- "$work"
  cut_at_each_step apply undo "$before" "$after"
  ;;
applied)
  pinion run --job work -- "$work"
  pinion apply --job work >/dev/null
  cut_power
  is "$after" || fail "the apply was lost"
  pinion log --job work --verify >/dev/null
  pinion undo >/dev/null
  is "$before" || fail "undo did not restore the project"
  ;;
undoing)
  pinion run --job work -- "$work"
  pinion apply --job work >/dev/null
  cut_at_each_step undo apply "$after" "$before"
  ;;
*) fail "no such stage" ;;
esac
