# Arguments: the base's commit and branch, then the person's. Any but the third may be empty.
# Prints the commits that do not apply. Their changes stay in the working files.
set -eu
from=$1 from_branch=$2 to=$3 to_branch=$4
git() { command git -c core.hooksPath=/dev/null -c core.fsmonitor=false -c core.splitIndex=false "$@"; }
cd "$(git rev-parse --show-toplevel)"
scratch=$(git rev-parse --absolute-git-dir)/pinion-sync
trap 'rm -f "$scratch.index" "$scratch.patch"' EXIT
empty=$(git hash-object -t tree /dev/null)

# Prints the tree of $1 with the changes from $2 to $3.
pick() (
    export GIT_INDEX_FILE=$scratch.index
    git diff-tree -p --binary --full-index "$2" "$3" >"$scratch.patch" &&
        git read-tree "$1" &&
        { [ ! -s "$scratch.patch" ] ||
            git apply --cached --3way --whitespace=nowarn "$scratch.patch" >/dev/null 2>&1; } &&
        git write-tree
)

head=$(git rev-parse -q --verify HEAD) || head=
branch=$(git symbolic-ref -q HEAD) || branch=
staged=$(git write-tree)
commits=${head:+$(git rev-list --reverse --topo-order --no-merges "$head" --not "$to" $from)}
new=$to
for commit in $commits; do
    parent=$(git rev-parse -q --verify "$commit^") || parent=$empty
    if [ "$parent" = "$new" ]; then
        new=$commit
    elif ! tree=$(pick "$new" "$parent" "$commit"); then
        git log -1 --no-show-signature --format='%h %s' "$commit"
    # As in a rebase, a commit is dropped if the person has made its changes too.
    elif [ "$tree" != "$(git rev-parse "$new^{tree}")" ] || git diff-tree --quiet "$parent" "$commit"; then
        field() { git log -1 --no-show-signature --date=raw --pretty="format:$1" "$commit"; }
        new=$(field %B | GIT_AUTHOR_NAME=$(field %an) GIT_AUTHOR_EMAIL=$(field %ae) \
            GIT_AUTHOR_DATE=$(field %ad) GIT_COMMITTER_NAME=$(field %cn) \
            GIT_COMMITTER_EMAIL=$(field %ce) git commit-tree --no-gpg-sign -p "$new" "$tree")
    fi
done
staged=$(pick "$new" "${head:-$empty}" "$staged") || staged=$new

# Without -i, git stops at a redacted file: it is there, and differs from its entry.
git read-tree -i --reset "$staged"
if [ "$branch" = "$from_branch" ] && [ "$branch" != "$to_branch" ]; then
    if [ -n "$to_branch" ]; then
        git symbolic-ref HEAD "$to_branch"
    else
        git update-ref --no-deref HEAD "$new"
    fi
elif [ -n "$to_branch" ] && [ "$branch" != "$to_branch" ]; then
    # The job is on a branch of its own. Its copy of the person's moves too, if it has not changed it.
    git update-ref "$to_branch" "$to" "$from" 2>/dev/null || true
fi
[ -z "$head" ] || git update-ref ORIG_HEAD "$head"
git update-ref -m 'pinion sync' HEAD "$new"
