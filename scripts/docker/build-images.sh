#!/usr/bin/env bash
# Builds substitutes for the official images from the native servers, under the official names.
# Each has the paths, user, variables, ports, volumes and entry point of the official Dockerfile.
#
#   build-images.sh WORK_DIR      which contains the output of live/internal/inventory
set -euo pipefail

work=$1
declare postgres_image postgres_program mysql_image mysql_program
declare kafka_image kafka_program kafka_jars rocketmq_image rocketmq_program rocketmq_jars
# shellcheck source=/dev/null
source "$work/inventory"
path=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin

# An image is staged in $root as symbolic links, which tar follows.
add_path() { mkdir -p "$root${2%/*}" && ln -sfn "$1" "$root$2"; }

# add_libraries PROGRAM... adds their shared libraries and the loader.
add_libraries() {
	local line
	while read -r line; do
		if [[ $line =~ ^([^ ]+)\ =\>\ (/.*)\ \(0x ]]; then
			add_path "${BASH_REMATCH[2]}" "/usr/lib/${BASH_REMATCH[1]##*/}"
		elif [[ $line =~ ^(/.*)\ \(0x ]]; then
			add_path "${BASH_REMATCH[1]}" "${BASH_REMATCH[1]}"
		fi
	done < <(ldd "$@" 2>/dev/null | sort -u | grep -v -E 'lib(jli|jvm|java|net)\.so')
}

# begin_image USER UID starts an image with a shell and a few tools.
begin_image() {
	local tool
	root=$work/rootfs/$1
	mkdir -p "$root/etc" "$root/tmp"
	chmod 1777 "$root/tmp"
	printf 'root:x:0:0::/root:/bin/sh\n%s:x:%d:%d::/home/%s:/bin/sh\n' "$1" "$2" "$2" "$1" >"$root/etc/passwd"
	printf 'root:x:0:\n%s:x:%d:\n' "$1" "$2" >"$root/etc/group"
	for tool in sh cat cp mkdir sleep; do
		add_path "$(command -v "$tool")" "/bin/$tool"
		add_libraries "$root/bin/$tool"
	done
}

# add_entry_point PATH adds one that, like the official one, executes any other command unchanged.
add_entry_point() {
	mkdir -p "$root${1%/*}"
	printf '#!/bin/sh\nexec "$@"\n' >"$root$1"
	chmod 755 "$root$1"
}

add_java() {
	local home part
	home=$("$1" -XshowSettings:properties -version 2>&1 | sed -n 's/^ *java.home = //p')
	add_path "$home" /opt/java/openjdk
	add_libraries "$home/bin/java" "$home"/lib/server/libjvm.so "$home"/lib/lib{java,net,nio,zip,jimage,management}.so
	# The native libraries inside jars were linked when these were still separate from the C library.
	for part in libpthread.so.0 libdl.so.2 librt.so.1; do
		add_path "$(dirname "$(readlink "$root/usr/lib/libc.so.6")")/$part" "/usr/lib/$part"
	done
}

# import_image IMAGE DOCKERFILE_LINE...
import_image() {
	local image=$1 line changes=()
	shift
	for line; do changes+=(--change "$line"); done
	tar -C "$root" --create --dereference --ignore-failed-read --warning=none --mode=a+rX --owner=0 --group=0 \
		--exclude=jmods --exclude=src.zip --exclude=bitcode . | docker import "${changes[@]}" - "$image" >/dev/null
}

build_postgres() {
	local bin
	bin=$(dirname "$(realpath "$postgres_program")")
	begin_image postgres 999
	add_path "${bin%/bin}" "${bin%/bin}"
	add_path /usr/share/postgresql /usr/share/postgresql
	if [ -d /usr/share/zoneinfo ]; then add_path /usr/share/zoneinfo /usr/share/zoneinfo; fi
	add_libraries "$bin/postgres" "$bin/initdb" "$bin/psql" "${bin%/bin}"/lib/{pgcrypto,uuid-ossp}.so
	add_entry_point /usr/local/bin/docker-entrypoint.sh
	import_image "$postgres_image" "ENV PATH=$path:$bin" 'ENV PGDATA=/var/lib/postgresql/data' 'VOLUME /var/lib/postgresql/data' \
		'EXPOSE 5432' 'ENTRYPOINT ["docker-entrypoint.sh"]' 'CMD ["postgres"]'
}

build_mysql() {
	local client
	client=$(PATH=${mysql_program%/*}:${XDG_CACHE_HOME:-$HOME/.cache}/commitgap/mysql-client/bin:$PATH type -P mysql)
	begin_image mysql 999
	add_path "$client" /usr/bin/mysql
	add_path "$mysql_program" /usr/sbin/mysqld
	add_libraries "$client" "$mysql_program"
	add_entry_point /usr/local/bin/docker-entrypoint.sh
	import_image "$mysql_image" "ENV PATH=$path" 'VOLUME /var/lib/mysql' 'EXPOSE 3306 33060' \
		'ENTRYPOINT ["docker-entrypoint.sh"]' 'CMD ["mysqld"]'
}

build_kafka() {
	begin_image appuser 1000
	add_java "$kafka_program"
	add_path "$kafka_jars" /opt/kafka/libs
	import_image "$kafka_image" "ENV PATH=/opt/java/openjdk/bin:$path" 'USER appuser' 'EXPOSE 9092' \
		'VOLUME /etc/kafka/secrets /var/lib/kafka/data /mnt/shared/config' 'CMD ["/etc/kafka/docker/run"]'
}

build_rocketmq() {
	local home=/home/rocketmq/rocketmq-${rocketmq_image##*:}
	begin_image rocketmq 3000
	add_java "$rocketmq_program"
	add_path "$rocketmq_jars" "$home/lib"
	add_entry_point "$home/bin/docker-entrypoint.sh"
	import_image "$rocketmq_image" "ENV PATH=/opt/java/openjdk/bin:$path" "ENV ROCKETMQ_HOME=$home" 'USER rocketmq' \
		"WORKDIR $home/bin" 'EXPOSE 9876 10909 10911 10912' 'ENTRYPOINT ["./docker-entrypoint.sh"]' 'CMD ["dummy"]'
}

umask 022
builders=()
for server in postgres mysql kafka rocketmq; do
	"build_$server" &
	builders+=($!)
done
for builder in "${builders[@]}"; do wait "$builder"; done
