# Moves orders from the queue to the database, and tells the API that it is alive.
trap exit INT TERM

heartbeat() {
  printf 'POST /heartbeat HTTP/1.0\r\n\r\n' >&3
  cat <&3 >/dev/null
}

# Redis answers BLPOP with five lines, of which the last is the item.
work() {
  while printf 'BLPOP orders 0\r\n' >&3; do
    for _ in 1 2 3 4 5; do read -r item <&3 || return; done
    until psql --quiet --set=ON_ERROR_STOP=1 --set=item="${item%$'\r'}" <<<"insert into orders (item) values (:'item')"; do
      sleep 0.2
    done
  done
}

while sleep 1; do heartbeat 3<>"/dev/tcp/$API_HOST/80"; done &
while sleep 0.2; do work 3<>"/dev/tcp/$REDIS_HOST/6379"; done &
wait
