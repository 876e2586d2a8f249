"""archreg reads a script as bash runs it. The scripts here are the tests' own, and so are run."""

import json
import random

import pytest
from harness import program

RECORDER = '#!/bin/sh\nshift; printf "%s\\0" "$@" >> "$HOME/words"; printf "\\1" >> "$HOME/words"\n'
SETUP = """A='one two'; E=; P=/x/y.tar.gz; N=3; L=(a 'b c' ''); Z=()
declare -A M=([k]=v ['l m']=w); set -- first 'sec ond'
"""
# Here ~ stands for a space.
PIECES = r"""
a 'b~c' "d~e" \~ \" '' "" $A "$A" $E "$E" ${U:-} ${U:-f~g} "${U:-f~g}" ${U:-"h~i"} ${E-j} ${E:-k}
${A:+"$A"} ${E:+l} ${E+m} ${P##*/} ${P%.*} ${P%%.*} ${P#/x} ${P/./-} ${P//[xy]/z} ${P/#\/x/w}
${P:3} ${P:1:3} ${P:(-2)} ${A^^} ${#A} ${#L[@]} "${L[@]}" ${L[@]} "${L[*]}" "${L[@]:1}" ${L[1]}
"${L[-2]}" "${Z[@]}" "${!L[@]}" ${Z[@]+"${Z[@]}"} "${M[k]}" "$@" $* "$2" $# $((N*2+1))
$((N>2?N**2:-N%2)) {n,o} {1..2} $'p\tq' "r\"\$s\t" =
"""
SCRIPTS = [
    "orchid serve a \\\n  --b c # d \\\norchid serve e \\\n  # f\n",
    "orchid serve a \\ \n",
    'A=(x); A+=("y z" # why\n  w); A[1]+=v; S=a; S+=" b"; orchid serve "${A[@]}" $S',
    'f() { local A=in; shift; orchid serve $A "$@"; return 1; }; A=out; f 1 2 || orchid serve $A',
    'L[1]=a; L[2]=b; L[5]=c; orchid serve ${L[1]} "${L[@]}" ${!L[@]} ${#L[@]} ${L-none}',
    'L=(a b c d); unset "L[0]" "L[3]"; L[-1]=e; L+=(f); orchid serve "${L[@]/#/--}" ${L[@]/%/x}',
    'O=$IFS; IFS=,; IFS=$O; A="a 1024"; orchid serve $A; IFS=,; unset IFS; orchid serve b $A',
    "A=1; export A=2 B=$A; builtin export C=3; command export D=4; orchid serve $A $B $C $D",
    "declare -i N=2*4; N+=1; declare -l S=AB; orchid serve $N $S {08..11} {c..a} {1..10..4}",
    'f() { echo log >&2; echo -n "$1"; (echo " b"); }; orchid serve "$(f a)" $(f c 2>/dev/null)',
    "echo 'orchid serve a' | bash",
    "{ echo A=1; echo B=2; } > v; echo B=3 >> v; . ./v; orchid serve $B",
    "echo 'orchid serve a' | tee g > /dev/null; echo : > h; cp g h; sh h",
    "A=1; (A=2); A=3 true; { B=$A; }; A=4 orchid serve $A $B",
    "for ((i=0; i<5; i++)); do ((i%2)) && continue; [[ $i -gt 2 ]] && break; orchid serve $i; done",
    "for a in x y; do for b in $(seq 2 3); do orchid serve $a$b; continue 2; done; done",
    "n=0; until [ $n -ge 2 ]; do let n+=1; done; while false; do n=9; done; orchid serve $n",
    'A=ab; case $A in b*) B=1;; "a*") B=2;; a?|c) B=3;& d) B+=4;; *) B=5;; esac; orchid serve $B',
    (
        "A=x; if [[ $A == y || ! ( $A =~ ^(x|z)$ ) ]]; then B=1; elif [ "
        '"$A" != x -o 1 -lt 2 ]; then B=2; fi; orchid serve $B'
    ),
    'C="orchid serve \'{\\"a\\": 1}\'"; eval "$C"; $C',
    'J=$(cat <<-E\n\t{"a": "$((1+1)) \\$"}\n\tE\n); orchid serve "$J"',
    (
        "IFS=, read -ra G <<< '0,1,2'; V=G; W=${!V}; orchid serve "
        "${#G[@]} $W; IFS=:; X=a::b; orchid serve $X"
    ),
    "export A=1; B=2; bash -ec 'orchid serve $A ${B:-none} $0 \"$@\"' zero one",
    (
        "set -a; A=1; set +a; B=2; sh -c 'orchid serve {$A,${B-}}'; : "
        '"${C:=3}"; unset A; orchid serve $C ${A-gone}'
    ),
    (
        'function g { orchid serve "$(basename "$(dirname '
        '/a/b/c)")" ~/x "~"; } ; g > /dev/null 2>&1 | cat'
    ),
]


def assert_read_as_run(box, script):
    box.write("bin/orchid", RECORDER).chmod(0o755)
    box.write("words")
    box.write("run.sh", script)
    box.run(program("bash"), "run.sh", PATH=f"{box.root}/bin:/usr/bin:/bin")
    records = (box.root / "words").read_text().split("\1")[:-1]
    answer = json.loads(box.text("check", "--json", "--", "bash", "run.sh").stdout)
    read = [each["launch"]["arguments"] for each in answer.get("models", [answer])]
    assert records and read == [record.split("\0")[:-1] for record in records]


@pytest.mark.parametrize("script", SCRIPTS)
def test_control_and_quoting(orchid, script):
    assert_read_as_run(orchid, script)


@pytest.mark.parametrize("seed", range(4))
def test_random_words(orchid, seed):
    pieces = [each.replace("~", " ") for each in PIECES.split()]
    choose = random.Random(seed)
    words = ("".join(choose.choices(pieces, k=choose.randint(1, 3))) for _ in range(300))
    lines = (f"orchid serve m{index} {word}\n" for index, word in enumerate(words))
    assert_read_as_run(orchid, SETUP + "".join(lines))
