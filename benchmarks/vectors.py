"""Caps the vector instructions that a benchmark uses, so that a newer processor can stand in for an older one."""

from pathlib import Path

AVX512 = "-AVX512F,-AVX512VL,-AVX512BW,-AVX512DQ,-AVX512CD"

# For each of Millrace's kinds of vector code: simdjson's name for the same, and what glibc is to do without.
CAPS = {
    "avx512": ("", ""),
    "avx2": ("haswell", AVX512),
    "sse4": ("westmere", f"{AVX512},-AVX2,-AVX"),
    "neon": ("", ""),
    "plain": ("", ""),
}


def avx2_if_there() -> str:
    return "avx2" if "avx2" in Path("/proc/cpuinfo").read_text().split() else ""


def variables(cap: str) -> dict[str, str]:
    """The environment variables that set a cap. An empty cap is none."""
    if not cap:
        return {}
    simdjson, glibc = CAPS[cap]
    others = {"SIMDJSON_FORCE_IMPLEMENTATION": simdjson, "GLIBC_TUNABLES": f"glibc.cpu.hwcaps={glibc}"}
    return {"MILLRACE_VECTORS": cap} | (others if simdjson else {})
