#!/bin/sh
# Stands in for cc, c++ and nvcc. It logs its arguments, and makes a program that does nothing.
[ "$1" != --list-gpu-code ] || exec printf 'sm_%s\n' 75 80 86 87 89 90 100 110 120
[ "$1" != --help ] || exec echo --Ofast-compile

previous=
for word in "$@"; do
  if [ "$previous" = -o ] && [ "$word" != /dev/null ]; then
    echo "${0##*/} $*" >>"${0%/*}/../log"
    echo '#!/bin/sh' >"$word"
    [ "${word%.o}" != "$word" ] || chmod +x "$word"
  fi
  previous=$word
done
