#!/usr/bin/env bash
# Writes rules/algebra_*.rules again. Each family has only what the others before it, and the written rules, lack.
# With --explore, the rules for small shaders count too. The other families serve shaders of any size.
set -euo pipefail
cd "$(dirname "$0")/.."
rm -f rules/algebra_*.rules

family() {
    local name=$1 summary=$2 found
    shift 2
    found=$(egb synthesize "$@" | tail -n +2)
    printf '# %s\n# From scripts/synthesize_algebra.sh, which writes this file.\n%s\n' "$summary" "$found" \
        >"rules/algebra_$name.rules"
}

logic=iand,ior,ixor,inot sums=iadd,isub shifts=ishl,ushr,ishr bounds=umin,umax,imin,imax

family absorption "Two logical operations, on booleans or on words." $logic --constants 0 --any-size
family logic "Boolean algebra on each bit of a word." $logic --size 3 --constants 0 --explore
family integers "Any two integer operations." $logic,$sums,imul,$shifts,$bounds --constant-counts
family comparisons "A comparison of one operation." ult,ilt,ieq,$logic,$sums,$shifts,$bounds --also ine,uge,ige \
    --constant-counts --variables 2 --explore
family instructions "Two operations that one instruction does." $logic,$sums,ishl \
    --also v_bfi_b32,v_add3_u32,v_xad_u32,v_lshl_add_u32,v_and_or_b32,s_bitset0_b32,s_bitset1_b32
family scans "Scans of an extended word." ufind_msb,find_lsb,bit_count,pack_64_2x32_split --constants 0 --literals 0
family booleans "Boolean algebra." $logic --size 3 --constants 0 --bits 1 --explore

# Real shaders would often load these and never gain: Mesa has been there before.
sed -i 's/^rule /explore /' rules/algebra_booleans.rules
