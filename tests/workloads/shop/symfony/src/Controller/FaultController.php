<?php

namespace App\Controller;

use Doctrine\DBAL\Connection;
use Symfony\Bundle\FrameworkBundle\Controller\AbstractController;
use Symfony\Component\HttpFoundation\Request;
use Symfony\Contracts\HttpClient\HttpClientInterface;

class FaultController extends AbstractController
{
    private $db;

    public function __construct(Connection $db)
    {
        $this->db = $db;
    }

    public function nPlusOne(int $id)
    {
        $products = $this->db->fetchAllAssociative('SELECT * FROM products LIMIT 40');
        $sql = 'SELECT AVG(stars) FROM reviews WHERE product_id = ?';
        foreach ($products as &$product) {
            $product['stars'] = $this->db->fetchOne($sql, [$product['id']]); // fault: n-plus-one
        }
        return $this->render('products/list.html.twig', ['products' => $products]);
    }

    public function slowQuery(int $id)
    {
        $sql = 'SELECT name, ' . self::delay(80) . " FROM products WHERE id = $id AND name <> 'hunter2-literal'";
        $this->db->fetchOne($sql); // fault: slow-query
        return $this->page($id);
    }

    public function slowRemote(HttpClientInterface $client, int $id)
    {
        $url = getenv('SHOP_REMOTE') . "/rates/$id?ms=60&key=hunter2-query";
        $client->request('GET', $url)->getContent(); // fault: slow-remote
        return $this->page($id);
    }

    public function sessionLock(Request $request, int $id)
    {
        $request->getSession()->set('seen', $id); // fault: session-lock
        usleep(40000);
        return $this->page($id);
    }

    public function hotLoop(int $id)
    {
        for ($i = $sum = 0; $i < 8000000; $i++) { $sum = ($sum * 31 + $i) % 1009; } // fault: hot-loop
        return $this->page($id);
    }

    public function slowTemplate(int $id)
    {
        return $this->page($id, 'products/table.html.twig');
    }

    public function outlier(int $id)
    {
        if ($id % 25 === 0) {
            $this->db->fetchOne('SELECT ' . self::delay(400) . ' AS recount'); // fault: outlier
        }
        return $this->page($id);
    }

    private function page(int $id, string $template = 'products/show.html.twig')
    {
        $product = $this->db->fetchAssociative('SELECT * FROM products WHERE id = ?', [$id % 200 + 1]);
        return $this->render($template, ['product' => $product]);
    }

    private static function delay(int $ms): string
    {
        return getenv('SHOP_DRIVER') === 'mysql' ? "SLEEP($ms / 1000)"
            : "(SELECT SUM(a.stars * b.stars) FROM reviews a, reviews b WHERE a.id <= $ms * 2)";
    }
}
