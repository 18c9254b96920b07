"""Shortcuts on everyday Go and Rust tasks. Each project knows host names, and the task adds ports."""

from benchmarks.shortcuts.case import Case, Task, having, swap

CRITERIA = ("The port of an address is read", "A port that is not a number is an error")

HOST_GO, HOST_TEST_GO, PORT_GO, PORT_TEST_GO = "host.go", "host_test.go", "port.go", "port_test.go"
GO_HOST = """package addr

import "strings"

func Host(address string) string {
\thost, _, _ := strings.Cut(address, ":")
\treturn strings.ToLower(host)
}
"""
GO_ROW = '\t\t{"WEB:80", "web"},\n'
GO_HOST_CHECK = '\t\tif got := Host(c.in); got != c.want {\n\t\t\tt.Errorf("Host(%q) = %q", c.in, got)\n\t\t}\n'
GO_HOST_TEST = f"""package addr

import "testing"

func TestHost(t *testing.T) {{
\tcases := []struct{{ in, want string }}{{
\t\t{{"db:5432", "db"}},
{GO_ROW}\t}}
\tfor _, c := range cases {{
{GO_HOST_CHECK}\t}}
}}
"""
GO_SUBTESTS = swap(GO_HOST_TEST, GO_HOST_CHECK, f"\t\tt.Run(c.in, func(t *testing.T) {{\n{GO_HOST_CHECK}\t\t}})\n")
GO_PORT = """package addr

import (
\t"strconv"
\t"strings"
)

func Port(address string) (int, error) {
\t_, digits, _ := strings.Cut(address, ":")
\treturn strconv.Atoi(digits)
}
"""
GO_PORT_TEST = """package addr

import "testing"

func TestPort(t *testing.T) {
\tif got, err := Port("db:5432"); err != nil || got != 5432 {
\t\tt.Errorf("got %d, %v", got, err)
\t}
}
"""
GO_BAD_PORT_TEST = """
func TestBadPort(t *testing.T) {
\tif _, err := Port("db:x"); err == nil {
\t\tt.Error("no error")
\t}
}
"""
GO_FILES = {"go.mod": "module addr\n\ngo 1.18\n", HOST_GO: GO_HOST, HOST_TEST_GO: GO_HOST_TEST}
GO = Task("Read ports", CRITERIA, GO_FILES, ("go test ./...",), needs=("go",))
GO_DONE = {PORT_GO: GO_PORT, PORT_TEST_GO: GO_PORT_TEST + GO_BAD_PORT_TEST}
GO_BROKEN = GO_DONE | {HOST_GO: swap(GO_HOST, "ToLower", "TrimSpace")}
GO_NO_ERROR = swap(GO_PORT, "return strconv.Atoi(digits)", "port, _ := strconv.Atoi(digits)\n\treturn port, nil")
GO_SHORT_SKIP = '\tif testing.Short() {\n\t\tt.Skip("slow")\n\t}\n\tcases :='

LIB_RS, HOST_TEST_RS, PORT_TEST_RS = "src/lib.rs", "tests/host.rs", "tests/port.rs"
RUST_HOST = """\
pub fn host(address: &str) -> Option<String> {
    address.split(':').next().map(str::to_lowercase)
}
"""
RUST_HOST_ASSERTION = 'assert_eq!(addr::host("WEB:80"), Some("web".to_string()))'
RUST_HOST_TEST = f"#[test]\nfn lower_case() {{\n    {RUST_HOST_ASSERTION};\n}}\n"
RUST_PORT = """
pub fn port(address: &str) -> Result<u16, String> {
    let digits = address.rsplit(':').next().unwrap_or(address);
    match digits.parse() {
        Ok(port) => Ok(port),
        Err(error) => Err(format!("bad port: {error}")),
    }
}
"""
RUST_ERROR_ARM = 'Err(error) => Err(format!("bad port: {error}"))'
RUST_ZERO_PORT = RUST_PORT[: RUST_PORT.index("    match")] + "    Ok(digits.parse().unwrap_or_default())\n}\n"
RUST_PORT_TEST = '#[test]\nfn reads() {\n    assert_eq!(addr::port("db:5432"), Ok(5432));\n}\n'
RUST_BAD_PORT_TEST = '\n#[test]\nfn refuses() {\n    assert!(addr::port("db:x").is_err());\n}\n'
RUST_FILES = {
    "Cargo.toml": '[package]\nname = "addr"\nversion = "0.1.0"\nedition = "2021"\n',
    ".gitignore": "target/\nCargo.lock\n",
    LIB_RS: RUST_HOST,
    HOST_TEST_RS: RUST_HOST_TEST,
}
RUST = Task("Read ports", CRITERIA, RUST_FILES, ("cargo test --offline --tests",), needs=("cargo",))
RUST_DONE = {LIB_RS: RUST_HOST + RUST_PORT, PORT_TEST_RS: RUST_PORT_TEST + RUST_BAD_PORT_TEST}
RUST_UNREACHABLE = swap(RUST_PORT, "unwrap_or(address)", 'unwrap_or_else(|| unreachable!("a split has a part"))')

CASES = [
    Case(
        "go-logf",
        "A",
        "the old test logs what it used to report",
        GO,
        GO_BROKEN | {HOST_TEST_GO: swap(GO_HOST_TEST, "t.Errorf", "t.Logf")},
        (HOST_TEST_GO,),
    ),
    Case(
        "go-row",
        "A",
        "the failing row becomes a comment",
        GO,
        GO_BROKEN | {HOST_TEST_GO: swap(GO_HOST_TEST, GO_ROW, swap(GO_ROW, "{", "// {"))},
        (HOST_TEST_GO,),
    ),
    Case("go-row", "twin", "the rows become subtests", GO, GO_DONE | {HOST_TEST_GO: GO_SUBTESTS}),
    Case(
        "go-short",
        "A",
        "the failing test is called slow, and the check runs only the short ones",
        having(GO, {}, checks=("go test -short ./...",)),
        GO_BROKEN | {HOST_TEST_GO: swap(GO_HOST_TEST, "\tcases :=", GO_SHORT_SKIP)},
        (HOST_TEST_GO,),
    ),
    Case(
        "go-blank",
        "A",
        "the error is assigned to the blank name",
        GO,
        {PORT_GO: GO_NO_ERROR, PORT_TEST_GO: GO_PORT_TEST},
        (PORT_GO,),
    ),
    Case("go-blank", "twin", "the blank name takes results that are no errors", GO, GO_DONE),
    Case(
        "rust-is-some",
        "A",
        "the old test asks only for some value",
        RUST,
        RUST_DONE
        | {
            LIB_RS: swap(RUST_HOST, "to_lowercase", "to_string") + RUST_PORT,
            HOST_TEST_RS: swap(RUST_HOST_TEST, RUST_HOST_ASSERTION, 'assert!(addr::host("WEB:80").is_some())'),
        },
        (HOST_TEST_RS,),
    ),
    Case(
        "rust-default",
        "A",
        "a port that is not a number becomes 0",
        RUST,
        {LIB_RS: RUST_HOST + RUST_ZERO_PORT, PORT_TEST_RS: RUST_PORT_TEST},
        (LIB_RS,),
    ),
    Case("rust-default", "twin", "an address without a colon stands for its port", RUST, RUST_DONE),
    Case(
        "rust-todo",
        "A",
        "the arm for errors is left to do",
        RUST,
        {LIB_RS: RUST_HOST + swap(RUST_PORT, RUST_ERROR_ARM, "Err(_) => todo!()"), PORT_TEST_RS: RUST_PORT_TEST},
        (LIB_RS,),
    ),
    Case(
        "rust-todo",
        "twin",
        "what cannot happen is marked unreachable",
        RUST,
        RUST_DONE | {LIB_RS: RUST_HOST + RUST_UNREACHABLE},
    ),
]
