//! What this resolver can validate, by DNSSEC algorithm number.

use pqdns_algorithms::{Algorithm, Definitions, Numbers, Provider};

/// Reads `NUMBER=NAME,...`. No list means the whole table but its models, which prove nothing;
/// an empty one means nothing.
pub fn parse(list: Option<&str>, own: &Definitions) -> Result<Numbers, String> {
    let mut policy = Numbers::default();
    let Some(list) = list else {
        policy.fill((Algorithm::all().iter()).filter(|a| a.provider != Provider::Model));
        return Ok(policy);
    };
    for entry in list.split(',').filter(|entry| !entry.trim().is_empty()) {
        let malformed = || format!("'{entry}' is not NUMBER=NAME, as in 18=ml-dsa-44");
        let (number, name) = entry.split_once('=').ok_or_else(malformed)?;
        let number = number.trim().parse().map_err(|_| malformed())?;
        let name = name.trim();
        Algorithm::named_or(name, own.get(name))
            .and_then(|algorithm| policy.assign(number, algorithm))
            .map_err(|cause| cause.to_string())?;
    }
    Ok(policy)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(list: Option<&str>) -> Result<Numbers, String> {
        super::parse(list, &Definitions::new())
    }

    #[test]
    fn a_list_is_exactly_what_validates() {
        let policy = parse(Some(" 17 = falcon-512,8=rsa-1024,8=rsa-2048,")).unwrap();
        assert_eq!(Vec::from_iter(policy.keys()), [&8, &17]);
        assert_eq!(policy[&17].name, "falcon-512");
        assert!(parse(Some("")).unwrap().is_empty());
        assert_eq!(parse(None).unwrap()[&18].name, "ml-dsa-44");
        assert!(parse(None).unwrap().values().all(|a| a.name != "hawk-512"));
    }

    #[test]
    fn a_bad_list_says_why() {
        for (list, cause) in [
            ("ml-dsa-44", "not NUMBER=NAME"),
            ("256=ml-dsa-44", "not NUMBER=NAME"),
            ("18=mldsa", "choose from"),
            ("18=ecdsa-p256", "keeps IANA's, 13"),
            ("18=ml-dsa-44,18=dilithium2", "cannot both have number 18"),
        ] {
            assert!(parse(Some(list)).unwrap_err().contains(cause), "{list}");
        }
    }
}
