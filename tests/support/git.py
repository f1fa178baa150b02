import subprocess


def git(lab, *arguments):
    name = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    subprocess.run(
        ["git", *name, *map(str, arguments)], cwd=lab.root, check=True, capture_output=True
    )
