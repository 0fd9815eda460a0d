# Completes any of pipespy's commands in bash, from what its --help says.
# shellcheck shell=bash

# A line for each option: "-o --output=FILE", "- --json" or "- --last[=N]".
_pipespy_options() {
	"$1" --help 2>/dev/null |
		sed -n -E 's/^ {2,6}((-.), )?(--[a-z][a-z-]*(\[?=[^ ]+)?)( .*)?$/\2 \3/p' | sed 's/^ /- /'
}

_pipespy_php_pids() {
	local file name
	for file in /proc/[0-9]*/comm; do
		read -r name 2>/dev/null <"$file" || continue
		case $name in
		php-stackwalk | php-watch | php-probe | php-peek | php-ps | php-eg-addr) ;;
		*php* | apache2 | httpd) echo "${file//[^0-9]/}" ;;
		esac
	done
}

_pipespy_offer() { mapfile -t COMPREPLY < <(compgen "$@"); }

# $1 is the value's name in the help, and $2 what has been typed of it.
_pipespy_value() {
	case $1 in
	FILE | PATH) return ;;
	DIR | FOLDER)
		compopt -o filenames
		_pipespy_offer -d -- "$2"
		;;
	PID) _pipespy_offer -W "$(_pipespy_php_pids)" -- "$2" ;;
	*\|*) _pipespy_offer -W "$(tr '|' '\n' <<<"$1" | grep '^[a-z]')" -- "$2" ;;
	esac
	compopt +o default
}

_pipespy() {
	local program=${1/#\~\//$HOME/} word=$2 option=$3 short long names=() i
	COMPREPLY=()
	for ((i = 1; i < COMP_CWORD; i++)); do
		[ "${COMP_WORDS[i]}" = -- ] || continue
		if declare -F _command_offset >/dev/null; then
			_command_offset $((i + 1))
		elif ((i + 1 == COMP_CWORD)); then
			_pipespy_offer -c -- "$word"
		fi
		return
	done

	# bash makes a word of the equals sign.
	[ "$option" != = ] || option=${COMP_WORDS[COMP_CWORD - 2]}
	while read -r short long; do
		if [[ $long == *=* && $long != *\[=* &&
			($option == "${long%%=*}" || ($option == "$short" && $short != -)) ]]; then
			_pipespy_value "${long#*=}" "$word"
			return
		fi
		long=${long%%\[=*}
		names+=("${long/=*/=}")
	done < <(_pipespy_options "$program")

	[[ $word == -* ]] || return
	_pipespy_offer -W "${names[*]}" -- "$word"
	[[ ${COMPREPLY[0]-} != *= ]] || compopt -o nospace
}

complete -o default -F _pipespy @PROGRAMS@
