#!/bin/sh
# A database that loads its schema only into an empty data folder, as the official image does.
set -eu
name=paddlebench-test-$$
programs=/usr/lib/postgresql/15
mkdir -p image/bin image/etc image/tmp image/data repo
cp /bin/busybox image/bin
for applet in sh su chown; do ln -s busybox image/bin/$applet; done
printf '%s\n' root:x:0:0::/:/bin/sh postgres:x:70:70::/:/bin/sh >image/etc/passwd
echo postgres:x:70: >image/etc/group
chmod 1777 image/tmp
for file in $programs/bin/initdb $programs/bin/postgres $programs/bin/psql $programs/lib/plpgsql.so $programs/lib/dict_snowball.so; do
    { echo "$file" && ldd "$file" | grep -o '/[^ ]*'; } | xargs cp --parents -L -t image
done
cp --parents -r /usr/share/postgresql/15 /usr/share/zoneinfo/UTC image
trap 'docker rmi -f $name:base $name:db >/dev/null' EXIT
tar -C image -c . | docker import -c "ENV PATH=$programs/bin:/bin PGDATA=/data" -c 'VOLUME /data' - $name:base

cd repo
git init -qb main
printf 'FROM %s\nCOPY schema.sql start.sh /\n' $name:base >Dockerfile
cat >start.sh <<END
if [ ! -e /data/PG_VERSION ]; then
    $programs/bin/initdb --no-sync --no-locale >/dev/null
    echo 'host all all all trust' >>/data/pg_hba.conf
    $programs/bin/postgres --single postgres </schema.sql
fi
exec $programs/bin/postgres -h '*' -k /tmp
END
echo "create function score() returns void as 'select pg_sleep(0)' language sql" >schema.sql
sed "s/IMAGE/$name:db/" ../s.yaml >s.yaml
git add -A
git commit -qm base
# The user's own tag, which neither side must run or move.
docker tag $name:base $name:db
before=$(docker images --no-trunc --format '{{.Repository}}:{{.Tag}} {{.ID}}' | grep "$name\|held" | sort)

gate() { "$PB" gate s.yaml --base HEAD --build "docker build -q --network none -t $name:db ." --out "../$1" && echo "$1 exit 0" || echo "$1 exit $?"; }
echo 'How to run it' >README
git add README
gate same
sed -i 's/(0)/(1)/' schema.sql
gate slower
"$PB" gate s.yaml --base HEAD || echo "unbuilt exit $?"

"$PB" gate s.yaml --base HEAD --build "docker build -q --network none -t $name:db .; kill -KILL \$PPID; sleep 60" || true
for _ in $(seq 100); do
    after=$(docker images --no-trunc --format '{{.Repository}}:{{.Tag}} {{.ID}}' | grep "$name\|held" | sort)
    [ "$after" != "$before" ] || exit 0
    sleep 0.2
done
echo "the tags were $before, and are $after"
exit 1
