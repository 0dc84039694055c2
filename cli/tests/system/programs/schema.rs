use crate::rig::{TestDir, shipped_yaml};

const VALIDATE: &str = "import glob, json, jsonschema, yaml
schemas = {kind: json.load(open(kind)) for kind in ('scenario', 'inventory')}
[jsonschema.Draft7Validator.check_schema(schema) for schema in schemas.values()]
for name in glob.glob('*.good'):
    text = open(name).read()
    is_scenario = 'networks:' in text and 'ssh:' not in text
    jsonschema.validate(yaml.safe_load(text), schemas['scenario' if is_scenario else 'inventory'])
print(len(glob.glob('*.good')), 'are valid')
for name in sorted(glob.glob('*.bad')):
    print(name, jsonschema.Draft7Validator(schemas['scenario']).is_valid(yaml.safe_load(open(name))))";

#[test]
#[ignore = "needs Python's jsonschema"]
fn the_schemas_take_every_shipped_file_and_refuse_a_typo() {
    let dir = TestDir::new(&[]);
    let shipped = shipped_yaml();
    for (at, text) in shipped.iter().enumerate() {
        dir.write(&format!("{at}.good"), text);
    }
    dir.write("1.bad", "hosts: 2\nnetworks: { wan: { dealy: 1ms } }");
    dir.write(
        "2.bad",
        "hosts: 2\nnetworks: { wan: {} }\nworkloads: [{ protocol: probe, flush: all }]",
    );
    dir.write("validate.py", VALIDATE);
    let script =
        "$PB schema >scenario; $PB schema inventory >inventory; /usr/bin/python3 validate.py";
    dir.shell(script)
        .finish()
        .assert_exit_code(0)
        .assert_output_contains(&format!("{} are valid 1.bad False 2.bad False", shipped.len()));
}
