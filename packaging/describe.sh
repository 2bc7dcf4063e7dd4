#!/usr/bin/env bash
# Prints the manual page or a shell's completions from the binary's own tables.
set -euo pipefail

if (($# != 2)) || [[ ! $2 =~ ^(man|bash|zsh|fish)$ ]]; then
  echo "Usage: $0 BINARY man|bash|zsh|fish" >&2
  exit 2
fi
BINARY=$1

# entries COMMAND PATTERN: prints NAME|VALUE|TEXT for that command's entries whose names match.
entries() {
  local command name value text
  while IFS=';' read -r command name value text; do
    [[ $command != "$1" || ! $name =~ $2 ]] || echo "$name|${value//|/,}|$text"
  done <<<"$DESCRIPTION"
}

DESCRIPTION=$("$BINARY" --describe)
OPTIONS=$(entries '' '^-')
SUBCOMMANDS=$(entries '' '^[^-]')

# The words that a flag or a command takes.
declare -A CHOICES
while IFS=';' read -r command name value _; do
  [[ $name == -* ]] || name=$command
  [[ $value != *'|'* ]] || CHOICES[$name]=${value//|/ }
done <<<"$DESCRIPTION"

commands() { cut -d'|' -f1 <<<"$SUBCOMMANDS"; }

own_options() { entries "$1" '^-'; }

roff() { sed 's/\\/\\e/g; s/-/\\-/g'; }

man_entries() {
  roff | awk -F'|' '{ printf ".TP\n\\fB%s\\fR%s\n\\&%s\n", $1, $2 == "" ? "" : " \\fI" $2 "\\fR", $3 }'
}

man_commands() {
  local name text arguments
  while IFS='|' read -r name _ text; do
    arguments=$(entries "$name" '^[^-]' | cut -d'|' -f1 | paste -sd' ')
    man_entries <<<"$name|${arguments^^}|$text"
    echo .RS
    entries "$name" '^[^-]' | awk -F'|' '{ print toupper($1) "||" $3 }' | man_entries
    own_options "$name" | man_entries
    echo .RE
  done <<<"$SUBCOMMANDS"
}

print_man() {
  local line
  while IFS= read -r line; do
    case $line in
      @OPTIONS@) man_entries <<<"$OPTIONS" ;;
      @COMMANDS@) man_commands ;;
      @EXAMPLES@) "$BINARY" --help | sed -n 's/^ *\(tikv-sidecar [a-z-]\)/\1/p' | roff ;;
      *@VERSION@*) printf '%s\n' "${line/@VERSION@/$("$BINARY" --version)}" ;;
      *) printf '%s\n' "$line" ;;
    esac
  done <"$(dirname "${BASH_SOURCE[0]}")/manual.in"
}

bash_values() {
  local name value command
  { echo "$OPTIONS" && for command in $(commands); do own_options "$command"; done; } |
    while IFS='|' read -r name value _; do
      case $value in
        '') ;;
        FILE) echo "    $name) compopt -o default; return ;;" ;;
        DIR) echo "    $name) compopt -o dirnames; return ;;" ;;
        *) echo "    $name) words='${CHOICES[$name]:-}' ;;" ;;
      esac
    done
}

bash_commands() {
  local command
  for command in $(commands); do
    echo "      $command) words='${CHOICES[$command]:-}'" \
      "flags+=' $(own_options "$command" | cut -d'|' -f1 | paste -sd' ')'; break ;;"
  done
}

print_bash() {
  cat <<SCRIPT
_tikv_sidecar() {
  local word words='$(commands | paste -sd' ')'
  local flags='$(cut -d'|' -f1 <<<"$OPTIONS" | paste -sd' ')'
  for word in "\${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    case \$word in
$(bash_commands)
    esac
  done
  [[ \$2 != -* ]] || words=\$flags
  case \$3 in
$(bash_values)
  esac
  mapfile -t COMPREPLY < <(compgen -W "\$words" -- "\$2")
}
complete -F _tikv_sidecar tikv-sidecar
SCRIPT
}

zsh_options() {
  local name value text action
  sed "s/[][]/\\\\&/g; s/'/'\\\\''/g" | while IFS='|' read -r name value text; do
    case $value in
      FILE) action=_files ;;
      DIR) action='_files -/' ;;
      *) action=${CHOICES[$name]:+(${CHOICES[$name]})} ;;
    esac
    echo "  '${name}[$text]${value:+:${value//:/\\:}:${action:- }}'"
  done
}

print_zsh() {
  local command
  printf '#compdef tikv-sidecar\nlocal -a commands=(\n'
  echo "$SUBCOMMANDS" | sed "s/'/'\\\\''/g; s/^\([^|]*\)|[^|]*|\(.*\)/  '\1:\2'/"
  printf ')\nlocal -a specs=(\n%s\n)\n' "$(zsh_options <<<"$OPTIONS")"
  echo "case \${words[(r)($(commands | paste -sd'|'))]} in"
  for command in $(commands); do
    printf "%s) specs+=(\n%s\n  '1: :(%s)' '*: :(%s)') ;;\n" \
      "$command" "$(own_options "$command" | zsh_options)" "$command" "${CHOICES[$command]:-}"
  done
  printf '%s\n' "*) specs+=('1: :{_describe command commands}') ;;" 'esac' "_arguments \$specs"
}

# fish_options [CONDITION]
fish_options() {
  local name value text takes
  sed "s/'/\\\\'/g" | while IFS='|' read -r name value text; do
    case $value in
      '') takes='' ;;
      FILE) takes=' -rF' ;;
      DIR) takes=" -xa '(__fish_complete_directories)'" ;;
      *) takes=" -xa '${CHOICES[$name]:-}'" ;;
    esac
    echo "complete -c tikv-sidecar${1:+ -n \"$1\"} -l ${name#--}$takes -d '$text'"
  done
}

print_fish() {
  local name text all
  all=$(commands | paste -sd' ')
  echo 'complete -c tikv-sidecar -f'
  fish_options <<<"$OPTIONS"
  while IFS='|' read -r name _ text; do
    echo "complete -c tikv-sidecar -n 'not __fish_seen_subcommand_from $all' -a $name -d '$text'"
    [[ ! -v CHOICES[$name] ]] ||
      echo "complete -c tikv-sidecar -n '__fish_seen_subcommand_from $name' -a '${CHOICES[$name]}'"
    own_options "$name" | fish_options "__fish_seen_subcommand_from $name"
  done <<<"${SUBCOMMANDS//\'/\\\'}"
}

if [[ -z $SUBCOMMANDS || -z $OPTIONS ]]; then
  echo "$0: found no commands or no options in $BINARY --describe" >&2
  exit 1
fi
"print_$2"
