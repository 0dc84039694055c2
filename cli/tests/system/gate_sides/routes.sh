#!/bin/sh
# A repository whose program reaches its own files in every usual way. Each prints its side's version.
set -eu
export GIT_CONFIG_GLOBAL=/dev/null
mkdir -p repo/bin repo/src repo/lib repo/node_modules/left-pad outside
cd repo
git init -qb main
/usr/bin/python3 -m venv --without-pip .venv
echo '*' >.venv/.gitignore
printf '%s\n' node_modules built stale >.gitignore
packages=$(echo .venv/lib/*/site-packages)
echo "$PWD/src" >"$packages/app.pth"
echo 'print("dependency=7")' >"$packages/dependency.py"
echo 'echo node=7' >node_modules/left-pad/index.sh
ln -s "$PWD/lib/linked.sh" ../outside/linked.sh
printf '#!/bin/sh\n' | tee stale >README
chmod +x stale

version() {
    printf '#!/bin/sh\necho path=%s\n' "$1" >bin/tool
    echo "import dependency; print('editable=$1')" >src/app.py
    for name in absolute linked source; do echo "echo $name=$1" >lib/$name.sh; done
    chmod +x bin/tool
}
version 1
cat >main.sh <<END
tool; python -m app; sh $PWD/lib/absolute.sh; sh ../outside/linked.sh; sh node_modules/left-pad/index.sh
[ ! -e built ] || sh built
[ ! -e stale ] && git rev-parse HEAD
END
git add -A
git commit -qm base

export PATH="$PWD/bin:$PWD/.venv/bin:$PATH"
gate() { ../pb gate ../s.yaml --base HEAD --backend netns --repeats 1 --no-budgets "$@"; }
echo more >>README
gate --out ../docs
version 2
gate --out ../code --build "git describe --always; cp $PWD/lib/source.sh built; touch .venv/built
    [ \$PWD = $PWD ]; stat -c %a \$PADDLEBENCH_SIDE/.. >$PWD/../mode"
[ ! -e built ] && [ ! -e .venv/built ]
