from pathlib import Path

from joinctl.manifests.named import files_of


def api_server(*words):
    container = {
        "name": "kube-apiserver",
        "command": ["kube-apiserver", *words],
        "volumeMounts": [{"name": "own", "mountPath": "/inside"}],
    }
    return {"spec": {"containers": [container], "volumes": [{"name": "own", "hostPath": {"path": "/host"}}]}}


def named(*words, **contents):
    return {
        str(path): flag
        for path, flag in files_of(
            "kube-apiserver", api_server(*words), lambda path: contents.get(Path(path).stem, "").encode()
        ).items()
    }


def test_a_repeated_flag_names_every_file_only_where_the_program_takes_them_all():
    assert named(
        "--service-account-key-file=/inside/old.pub",
        "--service-account-key-file=/inside/new.pub",
        "--tls-sni-cert-key=/inside/a.crt,/inside/a.key:a.example.com,b.example.com",
        "--audit-policy-file=/inside/overridden.yaml",
        "--audit-policy-file=/inside/policy.yaml",
        "--audit-log-path=/inside/audit.log",
        "--token-auth-file=/in-the-image/tokens.csv",
    ).keys() == {f"/host/{name}" for name in ("old.pub", "new.pub", "a.crt", "a.key", "policy.yaml")}


def test_files_that_files_name_are_followed_also_in_a_circle():
    found = named(
        "--admission-control-config-file=/inside/admission.yaml",
        admission="plugins: [{name: ImagePolicyWebhook, path: sub/images.yaml}, {name: Again, path: admission.yaml}]",
        images="imagePolicy: {kubeConfigFile: /inside/hook.conf}",
        hook="clusters: [{cluster: {certificate-authority: sub/../ca.crt}}]\nusers: [{user: {client-key: /no/key}}]",
    )
    names = ("admission.yaml", "sub/images.yaml", "hook.conf", "ca.crt")
    assert found == {f"/host/{name}": "admission-control-config-file" for name in names}
