#!/usr/bin/env bash
# Runs a real server for a shared cache on loopback, in the foreground. Any local user can write to it.
#
#   storage-server.sh install                         installs both
#   storage-server.sh http FOLDER PORT [DIRECTIVES]   nginx: RELTO_REMOTE=http://127.0.0.1:PORT/relto
#   storage-server.sh s3 FOLDER PORT                  MinIO: RELTO_REMOTE=s3://cache/relto, with
#       AWS_ENDPOINT_URL=http://127.0.0.1:PORT AWS_ACCESS_KEY_ID=relto AWS_SECRET_ACCESS_KEY=relto-secret
set -euo pipefail
root=$(realpath -- "$(dirname -- "$0")/..")
# shellcheck source=scripts/setup.sh
. "$root/scripts/setup.sh"
PATH=$PATH:/usr/sbin:$root/target/tools/minio/bin

case ${1:-} in
install)
    need_packages nginx:nginx-light
    if ! command -v minio >/dev/null; then
        need_micromamba
        micromamba create -q -y -p "$root/target/tools/minio" -c conda-forge minio-server
    fi
    ;;
http)
    mkdir -p "$2/files"
    cd "$2"
    cat >nginx.conf <<END
daemon off; master_process off; pid pid;
events {}
http {
    access_log access.log; client_max_body_size 0;
    client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; scgi_temp_path tmp; uwsgi_temp_path tmp;
    server {
        root files; dav_methods PUT; create_full_put_path on;
        listen 127.0.0.1:$3 ${LISTEN_WITH:-}; ${4:-}
    }
}
END
    exec nginx -p "$PWD" -c nginx.conf -e error.log
    ;;
s3)
    mkdir -p "$2/files/cache"
    export MINIO_ROOT_USER=relto MINIO_ROOT_PASSWORD=relto-secret MINIO_BROWSER=off MINIO_UPDATE=off
    exec minio server --quiet --certs-dir "$2/certs" --address "127.0.0.1:$3" "$2/files"
    ;;
*)
    sed -n '2,7s/^# \?//p' "$0" >&2
    exit 2
    ;;
esac
