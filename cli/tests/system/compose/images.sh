#!/bin/sh
# Makes stand-ins for the example's base images from this machine's programs, unless they are there already.
# They are named by this file's digest, and kept like any other part of the rig.
set -eu
version=$(cksum <"$ROOT/cli/tests/system/compose/images.sh" | cut -d ' ' -f 1)
export POSTGRES_IMAGE="paddlebench-rig-postgres:$version" PYTHON_IMAGE="paddlebench-rig-python:$version"
export K6_IMAGE="paddlebench-rig-k6:$version" SHELL_IMAGE="paddlebench-rig-shell:$version"
programs=/usr/lib/postgresql/15

with_libraries() {
    for file; do { echo "$file" && ldd "$file" | grep -o '/[^ ]*'; } | xargs cp --parents -L -t .; done
}

shell() {
    mkdir bin etc tmp
    chmod 1777 tmp
    cp /bin/busybox bin
    bin/busybox --list | grep -vx busybox | while read -r applet; do ln -s busybox "bin/$applet"; done
    printf '%s\n' root:x:0:0::/:/bin/sh postgres:x:70:70::/data:/bin/sh >etc/passwd
    printf '%s\n' root:x:0: postgres:x:70: >etc/group
}

postgres() {
    shell
    with_libraries $programs/bin/initdb $programs/bin/postgres $programs/bin/psql $programs/bin/pg_isready \
        $programs/lib/plpgsql.so $programs/lib/dict_snowball.so
    cp --parents -r /usr/share/postgresql/15 /usr/share/zoneinfo/UTC .
    install -d -o 70 -g 70 -m 700 var/lib/postgresql/data
    cat >entrypoint <<'END'
#!/bin/sh -e
if [ "$1" = postgres ] && [ ! -e "$PGDATA/PG_VERSION" ]; then
    initdb --no-sync --no-locale --pwfile "$POSTGRES_PASSWORD_FILE" >/dev/null
    echo "host all all all $POSTGRES_HOST_AUTH_METHOD" >>"$PGDATA/pg_hba.conf"
    printf '%s\n' "listen_addresses = '*'" "unix_socket_directories = '/tmp'" >>"$PGDATA/postgresql.conf"
fi
exec "$@"
END
    chmod +x entrypoint
}

python() {
    shell
    with_libraries /usr/bin/python3
    cp --parents -r /usr/lib/python3.*/ .
    rm -rf usr/lib/python3.*/config-* usr/lib/python3.*/test
}

k6() {
    mkdir -m 1777 tmp
    cp "$ROOT/target/rig/compose/bin/k6" .
    # It needs only the loader.
    with_libraries /bin/true
}

# make_image NAME FUNCTION CHANGE...
make_image() (
    docker image inspect "$1" >/dev/null 2>&1 && exit
    name=$1 folder=$(mktemp -d)
    chmod 755 "$folder"
    cd "$folder"
    $2
    shift 2
    for change; do shift && set -- "$@" -c "$change"; done
    tar -c . | docker import "$@" - "$name" >/dev/null
    rm -r "$folder"
)

(
    flock 9
    make_image "$SHELL_IMAGE" shell 'ENV PATH=/bin COLOUR=red' 'USER 70' 'WORKDIR /etc' 'ENTRYPOINT ["sh", "-c"]' \
        'CMD ["id -u; pwd; env; ls; exec httpd -f -h /tmp"]'
    make_image "$POSTGRES_IMAGE" postgres "ENV PATH=$programs/bin:/bin PGDATA=/var/lib/postgresql/data" 'USER postgres' \
        'VOLUME /var/lib/postgresql/data' 'ENTRYPOINT ["/entrypoint"]' 'CMD ["postgres"]'
    make_image "$PYTHON_IMAGE" python 'ENV PATH=/usr/bin:/bin'
    make_image "$K6_IMAGE" k6 'USER 12345' 'ENTRYPOINT ["/k6"]'
) 9>"$ROOT/target/rig/compose/lock"
