# shellcheck shell=bash
# The shared cache on real servers that only store files: nginx and MinIO.
# shellcheck source=tests/support/remote.sh
. "$ROOT/tests/support/remote.sh"

FILES=$SERVER/files
unset "${!AWS_@}"
export AWS_CONFIG_FILE=/dev/null AWS_SHARED_CREDENTIALS_FILE=/dev/null

is_listening() { kill -0 "$SERVER_PID" && (exec 3<>"/dev/tcp/127.0.0.1/$PORT") 2>/dev/null; }

# serve KIND [DIRECTIVES]: starts it in place of any before, with the same files, until the case ends.
serve() {
    stop
    env -u XDG_CACHE_HOME -u XDG_CONFIG_HOME flock "${RELTO%/*}/install.lock" "$ROOT/scripts/storage-server.sh" install
    PORT=$(free_port)
    "$ROOT/scripts/storage-server.sh" "$1" "$SERVER" "$PORT" "${2:-}" &
    SERVER_PID=$!
    trap stop EXIT
    eventually is_listening
    export RELTO_REMOTE=http://127.0.0.1:$PORT/team
}

stop() {
    if [ -n "${SERVER_PID:-}" ]; then
        kill -KILL "$SERVER_PID"
        wait "$SERVER_PID" || true
        SERVER_PID=
    fi
}

# newcomer CONDITION: a link with an empty local cache, which leaves what it printed in ./err.
newcomer() {
    rm -rf "$RELTO_CACHE_DIR"
    same m.o libb.a liba.a 2>err
    expect "$1"
}

# warns_once TEXT: such a link must compile all, and give one warning.
warns_once() {
    newcomer '.compiled == 3 and (.warnings | length) == 1'
    count err "$1" 1
}

colleagues_share_results() {
    archives
    RELTO_REMOTE_READ_ONLY=1 newcomer '.compiled == 3 and .uploaded_bytes == 0'
    newcomer '.compiled == 3 and .warnings == []'
    expect '.uploaded_bytes < ([.modules[].object_bytes] | add)'

    another_machine
    archives
    edit_big
    newcomer '.hits == 2 and .compiled == 1 and .warnings == [] and .local_only == 0'
    prints 'hi 0 8 101 26'
    "$RELTO" cache stats --json | jq -e '.remote_hits == 2 and .remote_errors == 0'

    "$RELTO" doctor >log
    says log 'an entry was written, and read back'
}

case_http() {
    serve http
    colleagues_share_results

    RELTO_EXECUTION=remote same -no-pie m.o libb.a liba.a 2>err
    count err 'a cache but no execution' 1
}

case_damaged_and_misnamed_entries_are_misses() {
    local entries
    serve http
    archives
    newcomer '.compiled == 3'

    truncate -s -3 "$FILES"/team/*
    warns_once 'is damaged, or is another entry'
    "$RELTO" cache stats --json | jq -e '.remote_errors == 1'
    newcomer '.hits == 3'

    entries=("$FILES"/team/*)
    mv "${entries[0]}" first
    mv "${entries[1]}" "${entries[0]}"
    mv "${entries[2]}" "${entries[1]}"
    mv first "${entries[2]}"
    warns_once 'is damaged, or is another entry'
}

case_a_sick_server_costs_one_warning() {
    archives
    serve http 'client_max_body_size 1;'
    warns_once 'HTTP 413'
    serve http "if (\$request_method = PUT) { return 507; }"
    warns_once 'HTTP 507'
    serve http 'return 500;'
    warns_once 'HTTP 500'
    serve http 'return 302 /elsewhere;'
    warns_once 'HTTP 302'

    serve http
    newcomer '.compiled == 3'
    export RELTO_REMOTE_TIMEOUT=1s
    kill -STOP "$SERVER_PID"
    warns_once 'no answer for 1s'

    # A byte every second is headway, and would go on for a quarter of an hour.
    serve http 'limit_rate 1; limit_rate_after 300; postpone_output 1;'
    RELTO_REMOTE_TIMEOUT=1500ms warns_once "127.0.0.1:$PORT"

    stop
    warns_once 'Connection refused'
}

case_a_server_that_only_ci_may_write_to_is_mentioned_once() {
    archives
    serve http 'location / { limit_except GET { deny all; } }'
    warns_once 'set remote_read_only'

    edit_small
    same m.o libb.a liba.a
    expect '.compiled == 3 and .warnings == [] and (.remote_error | contains("403"))'
    fails 'set remote_read_only' "$RELTO" doctor
    RELTO_REMOTE_READ_ONLY=1 "$RELTO" doctor

    serve http "if (\$request_method = PUT) { return 201; }"
    fails 'took an entry, and did not keep it' "$RELTO" doctor
}

case_https_with_headers_and_a_client_certificate() {
    local request=(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2)
    local signed=(-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE)
    "${request[@]}" -subj /CN=ca -keyout ca.key -out ca.pem
    "${request[@]}" "${signed[@]}" -subj /CN=me -keyout me.key -out me.pem
    "${request[@]}" "${signed[@]}" -subj /CN=server -keyout server.key -out server.pem -addext subjectAltName=IP:127.0.0.1
    LISTEN_WITH='ssl http2' serve http "ssl_certificate $PWD/server.pem; ssl_certificate_key $PWD/server.key;
        ssl_client_certificate $PWD/ca.pem; ssl_verify_client on;
        if (\$http_authorization != 'Bearer correct-horse') { return 401 \$http_authorization; }"
    export RELTO_REMOTE=${RELTO_REMOTE/http/https} RELTO_REMOTE_RETRIES=0
    archives
    warns_once certificate

    export RELTO_REMOTE_CA=ca.pem RELTO_REMOTE_CLIENT_CERTIFICATE=me.pem RELTO_REMOTE_CLIENT_KEY=me.key
    RELTO_REMOTE_HEADERS='authorization=Bearer hunter2' warns_once 'HTTP 401'
    lacks "$RELTO_REPORT" hunter2

    RELTO_REMOTE_HEADERS='authorization=Bearer correct-horse' newcomer '.warnings == []'
    printf '%s\n' '#!/bin/sh' "echo '{\"headers\": {\"authorization\": [\"Bearer correct-horse\"]}}'" >helper
    chmod +x helper
    RELTO_REMOTE_CREDENTIAL_HELPER=./helper newcomer '.hits == 3'
}

case_s3() {
    serve s3
    export RELTO_REMOTE=s3://cache/team AWS_ENDPOINT_URL=http://127.0.0.1:$PORT
    # Were relto to look for credentials, it would find this server and no cloud's.
    export AWS_METADATA_ENDPOINT=$AWS_ENDPOINT_URL/metadata
    export AWS_ACCESS_KEY_ID=relto AWS_SECRET_ACCESS_KEY=relto-secret
    eventually env RELTO_REMOTE_READ_ONLY=1 "$RELTO" doctor
    colleagues_share_results

    AWS_SECRET_ACCESS_KEY=hunter2-hunter2 warns_once 'HTTP 403 Forbidden (SignatureDoesNotMatch)'
    lacks "$RELTO_REPORT" hunter2
    RELTO_REMOTE=s3://absent/team RELTO_REMOTE_READ_ONLY=1 warns_once NoSuchBucket

    unset AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY
    warns_once 'HTTP 403 Forbidden (AccessDenied)'

    printf '%s\r\n' '[mine]' 'aws_access_key_id = relto' 'aws_secret_access_key = relto-secret' >credentials
    AWS_SHARED_CREDENTIALS_FILE=credentials AWS_PROFILE=mine newcomer '.hits == 3'
    AWS_PROFILE=other warns_once 'AWS_PROFILE names other'
}
