"""JSONPath and Go templates give what a real kubeadm prints, and fail where it fails."""

import json
import subprocess

import pytest

from joinctl.cli import printing
from joinctl.errors import InputError
from lab import binaries

JSONPATH = r"""
{.kind}|plain text|{}|{$}|{@}|{.}|{ .kind }|{$.kind}|a{.kind}b{.apiVersion}c|{.nothing}|{.nothing.deeper}|{.kind.deeper}
{.images}|{.images[*]}|{.images[]}|{.images[0]}|{.images[-1]}|{.images[1:3]}|{.images[-2:]}|{.images[:2]}|{.images[::2]}
{.images[0,2]}|{.images[2:2]}|{.images[9]}|{.images[3:1]}|{.images[0:99]}|{.images[::0]}|{.images[x]}|{.kind[0]}|{.images.*}
{['kind']}|{['kind','apiVersion']}|{..kind}|{..images[0]}|{"a\tb\n"}|{'}'}|{"\q"}|{3}|{true}|{.kind|{kind}|{end}
{range .images[*]}[{@}]{end}|{range .images[0:2]}{.}{"\n"}{end}!|{range .nothing[*]}x{end}y|{range .images}{[0]}{end}
{.images[?(@=="registry.k8s.io/pause:3.10.1")]}|{.images[?(@>"registry.k8s.io/k")]}|{.images[?(@!='x')]}|{.images[?(@==1)]}
{.images[?(@.nothing)]}|{.kind[?(@=="x")]}|{.images[?(@=<"x")]}
"""
GO = r"""
{{.kind}}¦{{.}}¦{{.images}}¦{{$.kind}}¦{{.nothing}}¦{{.nothing.deeper}}¦{{.kind.deeper}}¦a  {{- .kind -}}  b
{{/* no */}}a¦{{range .images}}{{.}} {{end}}¦{{range $i, $e := .images}}{{$i}}={{$e}},{{end}}
{{range $e := .images}}{{$e}}{{$.kind}}{{end}}¦{{range $k, $v := .}}{{$k}} {{end}}¦{{range .nothing}}a{{else}}b{{end}}
{{range 3}}{{.}}{{end}}¦{{range .kind}}{{end}}
{{range $i, $e := .images}}{{if eq $i 1}}{{continue}}{{end}}{{if gt $i 2}}{{break}}{{end}}{{$e}}{{end}}¦{{break}}
{{if .kind}}a{{else}}b{{end}}¦{{if .nothing}}a{{else if eq .kind "x" "Images"}}b{{else}}c{{end}}
{{with .kind}}{{.}}{{end}}¦{{with .nothing}}a{{else with $k := .kind}}{{$k}}{{.}}{{end}}
{{$n := 0}}{{range .images}}{{$n = .}}{{end}}{{$n}}¦{{$x}}¦{{$n := 1}}{{if true}}{{$n := 2}}{{end}}{{$n}}
{{len .images}}¦{{.images | len | printf "%03d"}}¦{{index .images 1}}¦{{index .images 9}}¦{{index . "kind"}}
{{index . "nothing"}}¦{{slice .images 1 3}}¦{{slice .kind 1}}¦{{slice .kind 4 2}}
{{printf "%-8s|%q|%v|%5.1f|%x|%t|%%" .kind .kind .images 2.5 255 true}}¦{{print 1 2 "a" 3 .kind}}¦{{println .kind 1}}
{{and .kind .nothing}}¦{{or .nothing "b" (index .images 9)}}¦{{not .kind}}¦{{ne .kind "a"}}¦{{lt 1 2}}¦{{eq .kind 1}}
{{eq .nothing "a"}}¦{{(index . "kind") | printf "%s!"}}¦{{(.).kind}}¦{{"}}"}}¦{{`a\n`}}¦{{"\u00e9\x41\n"}}
{{1000000.0}} {{0.5}} {{31535999.0}}¦{{exists . "kind"}} {{exists . "x" "y"}}¦{{base64decode "YWI="}}
{{base64decode "!"}}¦{{urlquery "a b/c"}}¦{{nope 1}}¦{{.kind 1}}¦{{.kind¦{{if .kind}}¦{{end}}¦{{else}}¦{{}}¦{{(.kind}}
{{.kind)}}¦{{"a}}¦{{len 1}}¦{{if}}{{end}}¦{{.kind | 1}}¦{{.kind | "a"}}
"""
FORMATS = [f"jsonpath={each}" for line in JSONPATH.strip().splitlines() for each in line.split("|")]
FORMATS += [f"go-template={each}" for line in GO.strip().splitlines() for each in line.split("¦")]
FORMATS += ["jsonpath-as-json={.images[0:2]}", "template={{.kind}}", "jsonpath", "jsonpath=", "go-template", "wide"]


def kubeadm(*flags):
    command = [binaries.kubernetes() / "kubeadm", "config", "images", "list", "--kubernetes-version", binaries.NEWEST]
    done = subprocess.run([*command, *flags], capture_output=True, text=True)
    return None if done.returncode else done.stdout


@pytest.mark.parametrize("lenient", [True, False])
def test_templates_print_what_kubeadm_prints(capsys, lenient):
    document = json.loads(kubeadm("-o=json"))

    def joinctl(format):
        try:
            printing.show(format, [document], "", missing_keys=lenient)
        except InputError:
            return None
        return capsys.readouterr().out

    formats = [each for each in FORMATS if lenient or "nothing" in each]
    pairs = {each: (joinctl(each), kubeadm("-o", each, f"--allow-missing-template-keys={lenient}")) for each in formats}
    assert {each: pair for each, pair in pairs.items() if pair[0] != pair[1]} == {}
