# shellcheck shell=bash
# What nodes commonly live through, and then the commonest questions. $1 is the binary.
set -eu
doyen=$1
ip link set lo up
ip address replace 198.18.0.1/32 dev lo
"$doyen" init a=198.18.0.1:7001 b=198.18.0.1:7002 c=198.18.0.1:7003
# Members are written in both ways.
sed -Ei 's/^b = .*(".*").*/b = \1/' doyen.toml

start() {
    DOYEN_NODE=$1 DOYEN_STATE_DIR=$PWD/$algorithm/$1 "$doyen" run "${flags[@]}" -- "$(type -P sleep)" 600 &
    nodes+=($!)
}

for algorithm in ring invitation bully; do
    flags=() nodes=()
    case $algorithm in
    ring) flags=(--algorithm ring --peers "a=127.0.0.1:7001,b=127.0.0.1:7002,c=127.0.0.1:7003") ;;
    invitation) flags=(--algorithm invitation --grace 100ms) ;;
    bully) printf 'algorithm = "bully"\nquorum = "majority"\nlease = "1500ms"\n%s\n' "$(<doyen.toml)" >doyen.toml ;;
    esac
    start b
    start c
    flags+=(--http 127.0.0.1:7004)
    start a
    unset 'flags[-1]' 'flags[-1]'
    sleep 8
    # The highest name leads, and then the highest that is left.
    kill -TERM "${nodes[1]}"
    sleep 1
    start c
    sleep 3
    kill -KILL "${nodes[0]}"
    sleep 1
    start b
    sleep 3
    kill -STOP "${nodes[3]}"
    sleep 3
    kill -KILL "${nodes[3]}"
    [[ $algorithm == bully ]] || kill -TERM "${nodes[2]}" "${nodes[4]}"
    sleep 1
done

get() {
    exec 3<>/dev/tcp/127.0.0.1/7004
    printf 'GET %s HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n' "$1" >&3
    cat <&3
}

export DOYEN_STATE_DIR=bully/a
"$doyen" is-leader || true
for path in /leader /healthz /readyz; do get $path; done
"$doyen" status
get /metrics
"$doyen" lock name -- true
kill -TERM "${nodes[2]}" "${nodes[4]}"
