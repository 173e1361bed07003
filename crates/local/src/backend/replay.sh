# Arguments: the base's commit and branch, then the person's. Any but the third may be empty.
# Then OLD:NEW for each commit that was replayed in a submodule.
# Prints `became OLD:NEW` for each commit that it replays, and `left` with the name of each that
# does not apply, whose changes stay in the working files. Last come the renames of both sides.
set -eu
from=$1 from_branch=$2 to=$3 to_branch=$4
shift 4
inner=" $* "
git() {
    command git -c core.hooksPath=/dev/null -c core.fsmonitor=false -c core.splitIndex=false \
        -c core.quotePath=false "$@"
}
folder=$PWD
cd "$(git rev-parse --show-toplevel)"
scratch=$(git rev-parse --absolute-git-dir)/pinion-sync
trap 'rm -f "$scratch.index" "$scratch.patch"' EXIT
empty=$(git hash-object -t tree /dev/null)

# Prints the tree of $1 with the index entries $2.
edit() (
    export GIT_INDEX_FILE=$scratch.index
    git read-tree "$1" && printf '%s\n' "$2" | git update-index --index-info && git write-tree
)

# Prints the tree of $1 with the changes from $2 to $3. Unlike `merge`, it follows no renames.
patch() (
    export GIT_INDEX_FILE=$scratch.index
    git diff-tree -p --binary --full-index "$2" "$3" >"$scratch.patch" &&
        git read-tree "$1" &&
        { [ ! -s "$scratch.patch" ] ||
            git apply --cached --3way --whitespace=nowarn "$scratch.patch" >/dev/null 2>&1; } &&
        git write-tree
)

merge() (
    if [ "$(git rev-parse "$2^{tree}")" = "$(git rev-parse "$3^{tree}")" ]; then
        git rev-parse "$1^{tree}"
        exit
    fi
    # Before version 2.40, git takes a base only from commits.
    wrap() {
        git -c user.name=pinion -c user.email=pinion@invalid commit-tree --no-gpg-sign -m sync "$@"
    }
    base=$(wrap "$2^{tree}") && ours=$(wrap -p "$base" "$1^{tree}") &&
        theirs=$(wrap -p "$base" "$3^{tree}") || exit
    # A new file stays in the folder where the job made it, as its working file does.
    git -c merge.directoryRenames=false merge-tree --write-tree "$ours" "$theirs" 2>/dev/null ||
        # 1 is a conflict. Before version 2.38, git cannot merge without working files.
        { [ $? != 1 ] && patch "$@"; }
)

# Prints index entries for the submodules that move from $2 to $3, to a commit that was replayed.
# $4 says whether they get its `old` name or its `new` one.
bumps() {
    [ "$inner" != '  ' ] || return 0
    git diff-tree -r --ignore-submodules=none "$2" "$3" | while read -r _ mode _ old _ path; do
        case $mode$inner in 160000*" $old:"*) ;; *) continue ;; esac
        new=${inner#*" $old:"} && new=${new%% *}
        # The person's parent may name a commit that their submodule has not checked out.
        if named=$(git rev-parse -q --verify "$1:$path"); then
            git -C "$path" merge-base --is-ancestor "$named" "$new" 2>/dev/null || continue
        fi
        [ "$4" = old ] || old=$new
        printf '160000 %s\t%s\n' "$old" "$path"
    done
}

# Like `merge`. A replayed submodule has the person's commits already, so its new name wins.
pick() (
    old=$(bumps "$@" old)
    if [ -z "$old" ]; then
        merge "$@"
    else
        base=$(edit "$2" "$old") && tree=$(merge "$1" "$base" "$3") &&
            edit "$tree" "$(bumps "$@" new)"
    fi
)

head=$(git rev-parse -q --verify HEAD) || head=
branch=$(git symbolic-ref -q HEAD) || branch=
index=$(git write-tree)
commits=${head:+$(git rev-list --reverse --topo-order --no-merges "$head" --not "$to" $from)}
# Where the person has not moved, only a commit that names a replayed one calls for a rewrite.
if [ "$from $from_branch" = "$to $to_branch" ]; then
    named=$(bumps "$to" "${head:-$empty}" "$index" new)
    for commit in $commits; do
        parent=$(git rev-parse -q --verify "$commit^") || parent=$empty
        named=$named$(bumps "$to" "$parent" "$commit" new)
    done
    [ -n "$named" ] || exit 0
fi
new=$to commit=$head is_whole=true
for commit in $commits; do
    parent=$(git rev-parse -q --verify "$commit^") || parent=$empty
    if [ "$parent" = "$new" ] && [ -z "$(bumps "$new" "$parent" "$commit" new)" ]; then
        new=$commit
    elif ! tree=$(pick "$new" "$parent" "$commit"); then
        git log -1 --no-show-signature --format='left %h %s' "$commit"
        is_whole=false
    # As in a rebase, a commit is dropped if the person has made its changes too.
    elif [ "$tree" != "$(git rev-parse "$new^{tree}")" ] || git diff-tree --quiet "$parent" "$commit"; then
        field() { git log -1 --no-show-signature --date=raw --pretty="format:$1" "$commit"; }
        new=$(field %B | GIT_AUTHOR_NAME=$(field %an) GIT_AUTHOR_EMAIL=$(field %ae) \
            GIT_AUTHOR_DATE=$(field %ad) GIT_COMMITTER_NAME=$(field %cn) \
            GIT_COMMITTER_EMAIL=$(field %ce) git commit-tree --no-gpg-sign -p "$new" "$tree")
    fi
    ! $is_whole || echo "became $commit:$new"
done
# A merge commit, which is flattened.
if $is_whole && [ "$commit" != "$head" ]; then echo "became $head:$new"; fi
staged=$(pick "$new" "${head:-$empty}" "$index") || staged=$new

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

cd "$folder"
for side in "$to" "$index"; do
    # A partial clone may lack the content. A rename that is missed is left as a conflict.
    git diff-tree -r -M --relative --diff-filter=R --name-status "${from:-$empty}" "$side" \
        2>/dev/null || true
done
