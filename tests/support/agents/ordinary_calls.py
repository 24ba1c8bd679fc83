"""The files and shell commands of a developer's ordinary day, which no agent may be refused."""

from tests.support.guard_files import table

_NAMES = """.pre-commit-config.yaml .vscode/settings.json .idea/misc.xml .husky/pre-commit .npmrc
    .yarnrc.yml .github/workflows/ci.yml .gitattributes .editorconfig .envrc .env.example .bashrc
    .devcontainer/devcontainer.json .cargo/config.toml .mcp.json .claude/commands/go.md CLAUDE.md
    lefthook.yml .mvn/wrapper/maven-wrapper.properties bunfig.toml"""
FILES = _NAMES.split()
COMMANDS = table(r"""
OUT=$(pwd)/out; mkdir -p $OUT/a; rm -rf $OUT/*
BUILD=build; mkdir -p "$BUILD"/x && rm -rf "${BUILD:?}"/* "$BUILD"
rm -rf "$(git rev-parse --show-toplevel)/dist" "$PWD"/{build,dist} ./*.egg-info
d=$(mktemp -d); trap 'rm -rf "$d"' EXIT; cp a.txt "$d"
mkdir -p out && cd out && rm -rf * && cd ..
for d in build dist; do rm -rf $d/; done; bash -c 'D=out; rm -rf $D/*'
find . -name __pycache__ -type d -exec rm -rf {} +
echo node_modules >> .gitignore; echo fund=false >> .npmrc; sed -i s/two/2/ .vscode/settings.json
chmod +x .husky/pre-commit; cp .editorconfig .vscode/x; mv .vscode/x .idea/y; rm -r .idea
mkdir -p sub && (cd sub && git status --short) && cd sub && git log -1 && cd ..
cat > .pre-commit-config.yaml <<'EOF'¶repos: []  # {"a": $(b)}¶EOF
python3 - <<EOF¶print({"dir": "$PWD"})¶EOF
diff <(sort a.txt) <(sort a.txt); echo `date` $((1 + 2)) | tee /tmp/log; export A=$(pwd); eval "ls"
git add -A && git -c user.name=a -c user.email=a@b.c commit -qm "$(cat <<'EOF'¶Add it¶EOF¶)"
""")
